// The collection, a page at a time, so that a million images cost what a hundred do.

import { call } from "./api.js";
import { counted, html, notice } from "./dom.js";
import { clearButton, filterParameters, isFiltered, suggestFields } from "./filter.js";
import { card } from "./pictures.js";
import { filtered, link } from "./place.js";

const PAGE = 60;
const before = new Map(); // from the link of a page to that of the page which led to it

export async function collection(place, info, signal) {
  const parameters = { ...filterParameters(place), after: place.after, limit: PAGE };
  const { images, next } = await call("GET", "images", parameters, signal);
  suggestFields(images);
  const total = counted(info.images, "image");
  const status = isFiltered(place) ? `filtered from ${total}` : total;
  if (!images.length && place.after === undefined) return { status, content: [empty(place)] };
  const cards = images.map((image) => card("a", { href: link(filtered({ key: image.key })) }, image, signal));
  return {
    status: `${status}. Choose one to search with it.`,
    content: [html("div", { class: "grid" }, cards), pager(place.after, next && images.at(-1).key)],
  };
}

function empty(place) {
  if (isFiltered(place)) return notice("No image passes the filter", "Keys and values are case-sensitive.", clearButton());
  return notice("The collection is empty", "Add a folder of images, then reload this page.",
    html("code", {}, "visword add INDEX FOLDER"));
}

function pager(after, last) {
  const pageAfter = (key) => link(filtered({ after: key }));
  const button = (href, text) => html("a", { class: "button", href }, text);
  const previous = before.get(pageAfter(after));
  if (last) before.set(pageAfter(last), pageAfter(after));
  return html("nav", { class: "pager", "aria-label": "Pages" },
    after !== undefined && button(pageAfter(undefined), "First"),
    previous && button(previous, "← Previous"),
    last && button(pageAfter(last), "Next →"));
}
