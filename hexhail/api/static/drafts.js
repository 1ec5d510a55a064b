// Asks before a form that the operator has filled in is thrown away.

import { confirm } from "./confirm.js";
import { byId } from "./dom.js";
import { openedCard } from "./panel.js";

const edited = new WeakSet();

export const keepDraft = (form) => form.addEventListener("input", () => edited.add(form));

export const hasDraft = () => edited.has(openedCard()?.form);

// Calls `leave` at once if nothing would be lost.
export function leaveDraft(leave) {
  if (!hasDraft()) return leave();
  confirm({
    title: "Discard what you have entered?",
    text: "What you have not sent will be lost.",
    button: "Discard",
    async run() {
      byId("confirm").close();
      leave();
      return "";
    },
  });
}
