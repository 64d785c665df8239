// Line icons on a grid of 24.

import { svg } from "../dom.js";

const ring = (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;

const PATHS = {
  people: `${ring(9, 8, 3.5)}M3 20c0-8 12-8 12 0M16 5c3.5 1 3.5 5 0 6M18 15c2 1 3 2.5 3 5`,
  agenda: "M4 6h16v14H4zM4 10.5h16M8.5 3.5v4M15.5 3.5v4",
  search: `${ring(10.5, 10.5, 6.5)}M15.5 15.5L20 20`,
  graph: `${ring(6, 7, 2.5)}${ring(18, 6, 2.5)}${ring(13, 18, 2.5)}M8.5 7l7-1M7.5 9.5l4 6M17 8.5l-3 7`,
  reviews: `${ring(12, 12, 8.5)}M8.5 12.5l2.5 2.5l4.5-5.5`,
  chat: "M4 5h16v11H10l-4 4v-4H4z",
  workflows: "M4 4h7v5H4zM13 15h7v5h-7zM7.5 9v8.5H13",
  observatory: `M2.5 12c5-9 14-9 19 0c-5 9-14 9-19 0${ring(12, 12, 2.5)}`,
  import: "M12 15V4M7.5 8.5L12 4l4.5 4.5M4 15v5h16v-5",
  download: "M12 4v11M7.5 10.5L12 15l4.5-4.5M4 15v5h16v-5",
  runs: "M19.5 10A8 8 0 0 0 5 8M4.5 4v4.5H9M4.5 14A8 8 0 0 0 19 16M19.5 20v-4.5H15",
  status: "M3 12h4l3-7l4 14l3-7h4",
  light: `${ring(12, 12, 4)}M12 3v2M12 19v2M3 12h2M19 12h2M6 6l1 1M17 17l1 1M6 18l1-1M17 7l1-1`,
  dark: "M20 14A8.5 8.5 0 1 1 10 4a7 7 0 0 0 10 10z",
  system: "M3.5 5h17v11h-17zM9 20h6M12 16v4",
  menu: "M4 7h16M4 12h16M4 17h16",
  close: "M6 6l12 12M18 6L6 18",
  plus: "M12 5v14M5 12h14",
  minus: "M5 12h14",
  check: "M5 12.5l4.5 4.5L19 7",
  back: "M14 6l-6 6l6 6",
  warning: "M12 4l9 16H3zM12 10v4M12 17v.1",
};

export const icon = (name) =>
  svg("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": true }, svg("path", { d: PATHS[name] }));
