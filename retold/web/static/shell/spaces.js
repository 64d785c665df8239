// Chooses the space to open, and offers the others.

import { get } from "../api.js";
import { h } from "../dom.js";
import { currentRoute, href } from "../router.js";
import { session } from "../session.js";
import { formDialog } from "../ui/dialogs.js";
import { field } from "../ui/forms.js";

const LAST = "retold.space";

/** Fills in `session`, and gives the spaces that hold anything. */
export async function openSession() {
  const [access, { items }] = await Promise.all([get("/session"), get("/spaces", { limit: 500 })]);
  const address = new URL(location);
  const usual = [localStorage.getItem(LAST), "default"].find((name) => items.includes(name));
  const space = access.space ?? (address.searchParams.get("space") || usual || items[0] || "default");
  Object.assign(session, { space, scope: access.scope, confined: !!access.space, signedIn: !!access.key_id });
  if ((address.searchParams.get("space") || space) !== space) {
    session.refusedSpace = address.searchParams.get("space");
    address.hash = href(currentRoute().name); // the same name or id would be someone else here
  }
  localStorage.setItem(LAST, space);
  address.searchParams.set("space", space); // so that a copied link opens the same memory
  history.replaceState(null, "", address);
  return items;
}

function open(space) {
  location.assign(`/?${new URLSearchParams({ space })}#/${currentRoute().name}`);
}

function askForName() {
  formDialog({
    title: "Open another space",
    text: "A space is one separate memory. A new one comes to exist with its first message.",
    fields: field("Name", h("input", { name: "space", required: true, maxlength: 128 })),
    submit: "Open",
    act: async ({ space }) => {
      await get("/entities", { space, limit: 1 }); // the server says whether it is a name
      open(space);
    },
  });
}

export function spaceChooser(spaces) {
  const onchange = () => {
    const chosen = select.value;
    select.value = session.space;
    if (chosen) open(chosen);
    else askForName();
  };
  const select = h(
    "select",
    { onchange, disabled: session.confined },
    [...new Set([...spaces, session.space])].map((value) =>
      h("option", { value, selected: value === session.space }, value),
    ),
    h("option", { value: "" }, "Another space…"),
  );
  return field("Space", select);
}
