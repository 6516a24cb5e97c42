// Draws the place that the URL names, and takes in photos and the token.

import { call, token } from "./api.js";
import { collection } from "./collection.js";
import { closeDetail } from "./detail.js";
import { byId, failure, placeholders, toast } from "./dom.js";
import { duplicates } from "./duplicates.js";
import { openFilter, showFilter } from "./filter.js";
import { change, filtered, go, here, link } from "./place.js";
import { keep, loadQuery } from "./query.js";
import { results } from "./results.js";
import { Selector } from "./selector.js";

const TITLES = { collection: "Collection", duplicates: "Duplicates", search: "Search" };

let drawing; // aborts all that the current view is loading
let current; // the query on show, which outlives changes to its region and filter
let subject; // what is on show, apart from its options

function viewOf(place) {
  if (place.key !== undefined || place.upload !== undefined) return "search";
  return place.groups === undefined ? "collection" : "duplicates";
}

function frame(place, view) {
  document.body.className = view;
  byId("login").hidden = true;
  byId("layout").hidden = byId("toolbar").hidden = false;
  byId("invitation").hidden = view !== "collection";
  byId("query").hidden = view !== "search";
  byId("filter-toggle").hidden = view === "duplicates";
  byId("mirror").checked = Boolean(place.mirror);
  byId("select").hidden = Boolean(place.region);
  byId("whole").hidden = !place.region;
  byId("to-collection").href = link(filtered());
  for (const name of ["collection", "duplicates"]) byId(`to-${name}`).ariaCurrent = name === view ? "page" : null;
  if (view === "duplicates") openFilter(false);
  showFilter(place, view === "search");
}

function paint({ title, status = "", content }) {
  byId("title").textContent = title;
  document.title = `${title} · visword`;
  byId("status").textContent = status;
  byId("view").replaceChildren(...content.filter(Boolean));
  byId("view").ariaBusy = false;
}

function dropQuery() {
  current?.life.abort();
  current = undefined;
  for (const id of ["query-picture", "query-name", "query-hint"]) byId(id).replaceChildren();
}

async function search(place, signal) {
  if (!current) {
    const life = new AbortController();
    const query = await loadQuery(place, life.signal);
    if (signal.aborted) life.abort();
    signal.throwIfAborted();
    current = { life, query, selector: new Selector(query, life.signal) };
  }
  current.selector.show(place.region);
  current.selector.hint(null);
  return results(place, current.query, current.selector, signal);
}

async function draw() {
  drawing?.abort();
  const { signal } = (drawing = new AbortController());
  const place = here();
  const view = viewOf(place);
  const previous = subject;
  subject = JSON.stringify([place.key, place.upload, place.after, place.groups]);
  const isNew = subject !== previous;
  const scrolled = history.state?.scrolled ?? 0;
  closeDetail();
  if (isNew) {
    dropQuery();
    paint({ title: view === "search" ? "Searching…" : TITLES[view], content: [placeholders(12)] });
    scrollTo(0, 0);
  }
  byId("view").ariaBusy = true;
  try {
    frame(place, view);
    const show = view === "collection" ? collection : duplicates;
    const page = view === "search"
      ? await search(place, signal)
      : await show(place, await call("GET", "info", {}, signal), signal, draw);
    signal.throwIfAborted();
    paint({ title: TITLES[view], ...page });
    if (isNew) scrollTo(0, scrolled);
  } catch (error) {
    if (signal.aborted) return;
    if (!current) {
      byId("query").hidden = true;
      byId("invitation").hidden = view === "duplicates";
    }
    const title = view === "search" ? "Cannot search with this" : "Cannot load this page";
    paint({ title: TITLES[view], content: [failure(title, error, draw)] });
  }
  if (previous && document.activeElement === document.body) byId("title").focus({ preventScroll: true });
}

function searchWith(file) {
  if (file) go(filtered({ upload: keep(file) }));
  else toast("That was not a file. Copy the picture itself, or save it first: links are not fetched.");
}

byId("to-duplicates").href = link({ groups: 0 });
byId("pick").onclick = byId("invitation").onclick = () => byId("file").click();
byId("mirror").onchange = ({ target }) => change({ mirror: target.checked || undefined });

byId("file").onchange = ({ target }) => {
  if (target.files.length) searchWith(target.files[0]);
  target.value = "";
};

addEventListener("paste", ({ clipboardData, target }) => {
  if (clipboardData.files.length || !(target instanceof HTMLInputElement)) searchWith(clipboardData.files[0]);
});

addEventListener("dragstart", (event) => event.preventDefault()); // of the page's own links
addEventListener("dragenter", () => (byId("dropping").hidden = false));
addEventListener("dragover", (event) => event.preventDefault());
byId("dropping").ondragleave = () => (byId("dropping").hidden = true);
addEventListener("drop", (event) => {
  event.preventDefault();
  byId("dropping").hidden = true;
  searchWith(event.dataTransfer.files[0]);
});

addEventListener("tokenneeded", () => {
  drawing.abort();
  closeDetail();
  byId("layout").hidden = byId("invitation").hidden = true;
  byId("login").hidden = false;
  if (token.get()) byId("login-message").textContent = "The server did not accept that token.";
  byId("token").select();
});

byId("login").onsubmit = (event) => {
  event.preventDefault();
  token.set(byId("token").value.trim());
  draw();
};

// Views load after the browser would have scrolled, so each entry of the history keeps its own.
history.scrollRestoration = "manual";
addEventListener("click", () => history.replaceState({ scrolled: scrollY }, ""), { capture: true });
addEventListener("hashchange", draw);
draw();
