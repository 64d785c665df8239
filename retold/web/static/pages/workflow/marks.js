// The badges of work memory.

import { words } from "../../format.js";
import { badge } from "../../ui/parts.js";

const TONES = {
  active: "accent",
  in_progress: "accent",
  completed: "good",
  failed: "danger",
  paused: "warn",
  unknown: "warn",
};

export const statusBadge = (status) => badge(words(status), TONES[status]);

export const tagBadges = (tags) => tags.map((tag) => badge(`#${tag}`, "tag"));
