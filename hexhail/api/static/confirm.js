// Says what an action will do, sends it once, and shows the verdict.

import { byId, element, setText } from "./dom.js";
import { openedCard, showVerdict } from "./panel.js";
import { newKey, Refusal } from "./server.js";
import { failure } from "./words.js";

const dialog = byId("confirm");
const form = byId("confirm-form");

// `run` takes the fields' values and a key, which stays the same for a repeat. It gives the verdict's words.
// If it is refused as `ride_changed`, `askAnew` gives the question again, with the `changes` since.
// `caution` takes the values as they are typed, and may give a warning and another label for the button.
// A form's question has a `subject`, which heads a verdict that comes after the operator has left the dialog.
export function confirm(question) {
  if (dialog.open) return;
  pose(question);
  dialog.showModal();
}

// Guards a question's `run`. A repeat is not checked, since the change may be the first attempt's own work.
export function unlessChanged(hasChanged, run) {
  let isSent = false;
  return async (values, key) => {
    if (!isSent && (await hasChanged())) throw new Refusal(409, { reason: "ride_changed" });
    isSent = true;
    return run(values, key);
  };
}

const changesNote = (changes) =>
  element(
    "div",
    { id: "confirm-changes", class: "warning", role: "alert" },
    element("b", {}, "Nothing was done, because the ride has changed:"),
    changes.map((each) => element("p", {}, each)),
  );

const typedValues = () => Object.fromEntries(new FormData(form));

function pose(question) {
  const { title, text, details, warnings = [], fields = [], changes } = question;
  const { subject, button, caution, run, askAnew } = question;
  const [key, card] = [newKey(), openedCard()];
  let values = null;
  if (title) setText(byId("confirm-title"), title);
  byId("confirm-text").replaceChildren(
    ...(changes ? [changesNote(changes)] : []),
    element("p", {}, text),
    ...(details ? [details] : []),
    ...warnings.map((each) => element("p", { class: "warning" }, each)),
  );
  byId("confirm-fields").replaceChildren(...fields.filter(Boolean));
  setText(byId("confirm-note"), "");
  byId("confirm-yes").hidden = !run;
  byId("confirm-fields").disabled = byId("confirm-yes").disabled = !run;
  const offered = typedValues();

  // Whether it has put up a warning that was not there.
  const showCaution = () => {
    const [shown, found] = [byId("confirm-caution").textContent, caution?.(typedValues())];
    setText(byId("confirm-caution"), found?.warning ?? "");
    setText(byId("confirm-yes"), found?.button ?? button ?? "");
    return Boolean(found) && !shown;
  };
  form.oninput = showCaution;
  showCaution();

  const submit = async (event) => {
    event.preventDefault();
    if (byId("confirm-yes").disabled) return;
    // Time may have passed since the last key.
    if (!values && showCaution()) return;
    values ??= typedValues();
    byId("confirm-fields").disabled = byId("confirm-yes").disabled = true;
    setText(byId("confirm-note"), "Sending…");
    const isStillOpen = () => dialog.open && form.onsubmit === submit;
    const finish = (verdict, isGood) => {
      if (!isStillOpen()) return showLateVerdict(verdict, isGood, card, subject);
      dialog.close();
      showVerdict(verdict, isGood);
    };
    try {
      finish(await run(values, key), true);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      if (error.isUncertain && isStillOpen()) return offerRepeat(error);
      const anew = error.reason === "ride_changed" && (await askAnew?.().catch(unlessRefusal));
      if (anew && isStillOpen()) return poseAnew(anew, changedOf(values, offered));
      finish(failure(error), false);
    }
  };
  form.onsubmit = submit;
}

// The operator may have opened another card. A form has no card to come back to, so its verdict shows at once.
function showLateVerdict(verdict, isGood, card, subject) {
  if (!subject) showVerdict(verdict, isGood, card);
  else if (openedCard()) showVerdict(`${subject}: ${verdict}`, isGood);
  else confirm({ title: subject, text: verdict });
}

const changedOf = (values, offered) =>
  Object.fromEntries(Object.entries(values).filter(([name, value]) => value !== offered[name]));

function unlessRefusal(error) {
  if (!(error instanceof Refusal)) throw error;
}

// What the operator changed stays, and the other fields show the ride as it now is.
// The focus goes to Back, so that a second Enter confirms nothing unread.
function poseAnew(question, typed) {
  pose(question);
  for (const input of byId("confirm-fields").elements) input.value = typed[input.name] ?? input.value;
  form.oninput();
  byId("confirm-no").focus();
}

function offerRepeat(refusal) {
  setText(byId("confirm-note"), `${failure(refusal)} It is safe to ask again: it will happen only once.`);
  setText(byId("confirm-yes"), "Ask again");
  byId("confirm-yes").disabled = false;
  byId("confirm-yes").focus();
}

// The second half of a double click, or a key that is held down, must not confirm what the first opened.
byId("confirm-yes").onclick = (event) => {
  if (event.detail > 1) event.preventDefault();
};
// The event comes late, and another question may be open by then.
dialog.onclose = () => dialog.open || byId("confirm-text").replaceChildren();
dialog.onkeydown = (event) => {
  if (event.repeat && event.key === "Enter") event.preventDefault();
};
// A link to a ride opens it behind the dialog.
byId("confirm-text").addEventListener("click", (event) => {
  const isForAnotherTab = event.ctrlKey || event.metaKey || event.shiftKey;
  if (event.target.closest('a[href^="?"]') && !isForAnotherTab) dialog.close();
});
byId("confirm-no").onclick = (event) => {
  if (event.detail < 2) dialog.close();
};
