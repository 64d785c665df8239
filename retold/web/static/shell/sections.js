// The menu. A section's module is pages/NAME.js, or pages/DETAIL.js when the address has an id.

export const SECTIONS = [
  { group: "Memory", name: "people", title: "People", detail: "profile" },
  { group: "Memory", name: "agenda", title: "Agenda" },
  { group: "Memory", name: "search", title: "Search" },
  { group: "Memory", name: "graph", title: "Graph" },
  { group: "Memory", name: "reviews", title: "Reviews" },
  { group: "Agents", name: "chat", title: "Chat" },
  { group: "Agents", name: "workflows", title: "Workflows", detail: "workflow" },
  { group: "Agents", name: "observatory", title: "Observatory" },
  { group: "Pipeline", name: "import", title: "Import", scope: "write" },
  { group: "Pipeline", name: "runs", title: "Runs", detail: "diff" },
  { group: "Pipeline", name: "status", title: "Status" },
];
