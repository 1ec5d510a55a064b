// The panel that holds one ride, rider, driver or zone, or the booking form.

import { byId, setText, show } from "./dom.js";
import { highlight } from "./map.js";
import { poll } from "./polling.js";
import { note } from "./rows.js";
import { failure } from "./words.js";

const VERDICT_MS = 30_000;
const verdicts = new Map();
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
  byId("panel").dataset.kind = card.kind;
  drawVerdict();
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

// A ride or a driver gets a new card each time it is opened.
const subjectOf = (card) => (card?.form ? card : `${card?.kind} ${card?.name}`);

function drawVerdict() {
  const { text = "", isGood = false } = verdicts.get(subjectOf(current)) ?? {};
  setText(byId("verdict"), text);
  byId("verdict").classList.toggle("good", isGood);
}

// A verdict shows for a while, and only on its own card.
export function showVerdict(text, isGood, card = current) {
  const [subject, verdict] = [subjectOf(card), { text, isGood }];
  verdicts.set(subject, verdict);
  setTimeout(() => {
    if (verdicts.get(subject) === verdict) verdicts.delete(subject);
    drawVerdict();
  }, VERDICT_MS);
  if (subject !== subjectOf(current)) return;
  drawVerdict();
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
