// The panel that holds one ride, rider, driver or zone, or the booking form.

import { byId, setText, show } from "./dom.js";
import { highlight } from "./map.js";
import { poll } from "./polling.js";
import { note } from "./rows.js";
import { failure } from "./words.js";

let current = null;
let opener = null;

// A card has a `kind` and a `name`. It has either a `form`, or a `load` that is called each second and
// gives its content, and may give `onMap`. `act` takes the data of a button in it that has `data-do`,
// and the fields of the form that the button submits.
export function openCard(card) {
  if (!current) opener = document.activeElement;
  current?.polling?.stop();
  current = card;
  highlight(null);
  setText(byId("card-kind"), card.kind);
  setText(byId("card-name"), card.name);
  setText(byId("verdict"), "");
  byId("card").replaceChildren(card.form ?? note("Loading…"));
  byId("panel").hidden = false;
  byId("panel").scrollTop = 0;
  byId("panel").focus({ preventScroll: true });
  if (card.load)
    card.polling = poll(
      () => refresh(card),
      1000,
      (refusal) => show(byId("card"), note(failure(refusal))),
    );
}

async function refresh(card) {
  const { content, onMap } = await card.load();
  if (card !== current) return;
  show(byId("card"), content);
  onMap?.(!card.wasShown);
  card.wasShown = true;
}

export function closeCard() {
  if (!current) return;
  current.polling?.stop();
  current = null;
  highlight(null);
  byId("panel").hidden = true;
  byId("card").replaceChildren();
  (opener?.isConnected && opener !== document.body ? opener : byId("map")).focus({ preventScroll: true });
}

export const openedCard = () => current;

export function showVerdict(text, isGood) {
  setText(byId("verdict"), text);
  byId("verdict").classList.toggle("good", isGood);
  byId("panel").scrollTop = 0;
  if (document.activeElement === document.body) byId("panel").focus({ preventScroll: true });
  current?.polling?.now();
}

byId("card").onclick = (event) => {
  const button = event.target.closest("[data-do]");
  if (!button) return;
  const form = button.type === "submit" && button.form;
  if (form) event.preventDefault();
  if (form && !form.reportValidity()) return;
  current.act({ ...button.dataset, ...(form && Object.fromEntries(new FormData(form))) });
  current.polling?.now();
};
