// Sorts relation types into family, work and the rest.

const AT_WORK = ["employment", "reporting", "team", "partnership", "client_vendor"];

export const CIRCLES = ["family", "work", "other"];

export const circleOf = (type, ontology) =>
  ontology.relations[type]?.family ? "family" : AT_WORK.includes(type) ? "work" : "other";
