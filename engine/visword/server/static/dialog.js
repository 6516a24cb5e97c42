// The dialog that steps through a list of pictures. It is a place, so Back closes it.

import { badge, button, byId, setChildren } from "./dom.js";
import { change, here, link, moveOn } from "./place.js";
import { number, sentence, shortName } from "./words.js";

const dialog = byId("dialog");
let loading;

export function openDialog(key) {
  change({ open: key });
  history.replaceState({ isOverItsView: true }, "");
}

export function closeDialog() {
  loading?.abort();
  dialog.close();
}

function leave() {
  if (history.state?.isOverItsView) history.back();
  else moveOn({ ...here(), open: undefined });
}

function stepTo({ key }) {
  history.replaceState(history.state, "", link({ ...here(), open: key }));
  dispatchEvent(new Event("hashchange"));
}

// Shows images[position]. The signal aborts when the dialog moves on.
export function showDialog(images, position, controls) {
  loading?.abort();
  loading = new AbortController();
  for (const [id, step] of [["dialog-previous", -1], ["dialog-next", 1]]) {
    const exists = position + step in images;
    byId(id).ariaDisabled = !exists;
    byId(id).onclick = () => exists && stepTo(images[position + step]);
  }
  byId("dialog-name").textContent = shortName(images[position]);
  byId("dialog-count").textContent = `${number(position + 1)} of ${number(images.length)}`;
  if (byId("dialog-controls").firstChild !== controls[0]) setChildren(byId("dialog-controls"), controls);
  if (!dialog.open) dialog.showModal();
  keepFocus();
  return loading.signal;
}

export function showPictures(...elements) {
  setChildren(byId("dialog-pictures"), elements);
  keepFocus();
}

// `errors` are those of the calls that failed. Trying again opens the same picture anew.
export function showVerdict([word, kind], text, errors = []) {
  const causes = new Set(errors.map((error) => ` ${sentence(error.message)}`));
  const retry = errors.some((error) => error.mayPass) && button("Try again", () => dispatchEvent(new Event("hashchange")));
  setChildren(byId("dialog-verdict"), badge(word, kind), ` ${text}`, [...causes], " ", retry);
}

// The arrow keys work only while the focus is inside, and it may have been on what was replaced.
function keepFocus() {
  if (!dialog.contains(document.activeElement)) byId("dialog-close").focus();
}

dialog.oncancel = (event) => {
  event.preventDefault();
  leave();
};
dialog.onclick = ({ target }) => {
  if (target === dialog) leave(); // the backdrop
};
dialog.onkeydown = ({ key, altKey, target }) => {
  if (altKey || target.matches(".full .pane")) return;
  if (key === "ArrowLeft") byId("dialog-previous").click();
  if (key === "ArrowRight") byId("dialog-next").click();
};
byId("dialog-close").onclick = leave;
