// Asks before a form that the operator has filled in is thrown away.

import { go } from "./address.js";
import { confirm } from "./confirm.js";
import { byId } from "./dom.js";
import { openedCard } from "./panel.js";

const edited = new WeakSet();

export const keepDraft = (form) => form.addEventListener("input", () => edited.add(form));

const hasDraft = () => edited.has(openedCard()?.form);

// Calls `leave` at once if nothing would be lost.
export function leaveDraft(leave) {
  if (!hasDraft()) return leave();
  confirm({
    title: "Discard what you have entered?",
    text: "Nothing of it has been sent.",
    button: "Discard",
    async run() {
      byId("confirm").close();
      leave();
      return "";
    },
  });
}

// This comes before the page's own listener, which closes any card.
// A field that uses the key itself, to close its list, cancels the event `escape`.
addEventListener(
  "keydown",
  (event) => {
    if (event.key !== "Escape" || byId("confirm").open || !hasDraft()) return;
    event.stopImmediatePropagation();
    if (event.isComposing) return;
    event.preventDefault();
    if (event.target.dispatchEvent(new Event("escape", { cancelable: true }))) leaveDraft(go);
  },
  { capture: true },
);
