// The collection, a page at a time, so that a million images cost the tab what a hundred do.

import { call, server } from "./api.js";
import { badge, button, byId, html, linkButton, notice } from "./dom.js";
import { clearButton, filterParameters, filterWarnings, isFiltered } from "./filter.js";
import { card } from "./pictures.js";
import { filtered, go, here, link, moveOn } from "./place.js";
import { counted, number, plain, valueText, whereInFile } from "./words.js";

const PAGE = 60;
const TYPING_PAUSE = 300; // milliseconds
const LONGEST_SUMMARY = 200; // characters
let typingTimer;

export async function collection(place, signal) {
  if (document.activeElement !== byId("name")) byId("name").value = place.name ?? "";
  const parameters = { ...filterParameters(place), name: place.name, after: place.after, limit: PAGE };
  const page = await call("GET", "browse", parameters, signal);
  const { images, total, earlier } = page;
  const range = images.length && images.length < total ? `${number(earlier + 1)}–${number(earlier + images.length)} of ` : "";
  const among = isFiltered(place) || place.name ? `, filtered from ${number(server.images)}` : "";
  const status = `${range}${counted(total, "image")}${among}`;
  byId("invitation").hidden = !server.images;
  if (!total) return { status, content: [filterWarnings(page), empty()] };
  const cards = images.map((image) =>
    card("a", { href: link(filtered({ key: image.key })) }, image, signal, ...summary(image)));
  return { status, content: [filterWarnings(page), html("div", { class: "grid" }, cards), pager(place, page)] };
}

function summary(image) {
  const fields = Object.entries(image.metadata).map(([name, value]) => `${name}: ${valueText(value)}`);
  return [
    whereInFile(image) && badge(whereInFile(image), "quiet"),
    fields.length > 0 && html("span", { class: "labels" }, plain(fields.join(" · ").slice(0, LONGEST_SUMMARY))),
  ];
}

function empty() {
  if (server.images) return notice("No image passes the filter", "A field's values are case-sensitive. Names are not.", clearButton());
  const command = html("code", {}, "visword add INDEX FOLDER");
  const title = "The collection is empty";
  if (!server.write) return notice(title, "Add a folder of images and reload, or serve with --write to add them here.", command);
  return notice(title, "Drop pictures or folders on this page, or pick them.",
    button("Pick pictures", () => byId("add").click(), { class: "primary" }),
    html("p", {}, "For full-size views and to find duplicates, add the folder on the server:"), command);
}

function pager({ name }, { images, total, earlier, previous }) {
  if (images.length === total) return null;
  const pageAfter = (after) => link(filtered({ name, after }));
  const pagesBefore = Math.ceil(earlier / PAGE);
  const pages = pagesBefore + Math.max(Math.ceil((total - earlier) / PAGE), 1);
  return html("nav", { class: "pager", "aria-label": "Pages" },
    previous && linkButton("First", pageAfter(undefined)),
    earlier > 0 && linkButton("← Previous", pageAfter(previous ?? undefined)),
    html("span", { class: "hint" }, `Page ${number(pagesBefore + 1)} of ${number(pages)}`),
    earlier + images.length < total && linkButton("Next →", pageAfter(images.at(-1).key)));
}

// All that is typed makes one step in the history.
function find() {
  clearTimeout(typingTimer);
  if (byId("find").hidden) return;
  const place = filtered({ name: byId("name").value.trim() || undefined });
  (here().name === undefined ? go : moveOn)(place);
}

byId("name").oninput = () => {
  clearTimeout(typingTimer);
  typingTimer = setTimeout(find, TYPING_PAUSE);
};
byId("find").onsubmit = (event) => {
  event.preventDefault();
  find();
};
