// Removals that the server can undo. The bar offers the latest, and then the one before.

import { call } from "./api.js";
import { attempt, byId } from "./dom.js";
import { refresh } from "./place.js";
import { counted, skippedText } from "./words.js";

const MOST_KEPT = 100; // as on the server
const UNKNOWN = 404;

// Each is { name, text }. They outlast a reload. One without a name only tells of something.
let removals = JSON.parse(sessionStorage.getItem("removals")) ?? [];

export const newRemoval = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

export function offerUndo(name, text) {
  const earlier = removals.filter((removal) => removal.name && removal.name !== name);
  keep([...earlier, { name, text }].slice(-MOST_KEPT));
}

const tell = (text) => offerUndo(undefined, text);

const withdraw = (name) => keep(removals.filter((removal) => removal.name !== name));

function keep(kept) {
  removals = kept;
  sessionStorage.setItem("removals", JSON.stringify(removals));
  byId("undoing").hidden = !removals.length;
  byId("undoing-text").textContent = removals.at(-1)?.text ?? "";
  byId("undo").hidden = !removals.at(-1)?.name;
}

async function undo(name) {
  byId("undo").ariaDisabled = true;
  try {
    const { restored, skipped } = await call("PUT", "undo", { name });
    withdraw(name);
    if (skipped.length) tell(`${counted(restored, "picture")} restored. ${skippedText(skipped, "could not be")}`);
    refresh();
  } catch (error) {
    if (error.status === UNKNOWN) withdraw(name);
    throw error;
  } finally {
    byId("undo").ariaDisabled = null;
  }
}

byId("undo").onclick = ({ target }) => {
  const { name } = removals.at(-1);
  if (!target.ariaDisabled) attempt(() => undo(name));
};
byId("undoing-close").onclick = () => (removals.at(-1).name ? keep([]) : withdraw(undefined));
keep(removals);
