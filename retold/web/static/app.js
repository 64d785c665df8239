// Starts the page: learns who is calling and in which space, then draws the shell.

import { startRouter } from "./router.js";
import { drawSidebar } from "./shell/sidebar.js";
import { openSession } from "./shell/spaces.js";
import { failure } from "./ui/states.js";

const main = document.getElementById("page");
try {
  drawSidebar(document.getElementById("sidebar"), await openSession(), main);
  startRouter(main);
} catch (error) {
  main.replaceChildren(failure(error, () => location.assign("/")));
}
