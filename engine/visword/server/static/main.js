// Draws the place that the URL names, and takes in the token.
//
// A view resolves to: content, and perhaps title, status and open(key), which fills the dialog.

import "./intake.js";
import { learnAboutServer, server, token } from "./api.js";
import { collection } from "./collection.js";
import { closeDialog } from "./dialog.js";
import { byId, failure, hideToast, placeholders, setChildren } from "./dom.js";
import { duplicates } from "./duplicates.js";
import { showEntry } from "./entry.js";
import { openFilter, showFilter } from "./filter.js";
import { change, filtered, here, link } from "./place.js";
import { loadQuery } from "./query.js";
import { results } from "./results.js";
import { Selector } from "./selector.js";

const TITLES = { collection: "Collection", duplicates: "Duplicates", search: "Search" };

let drawing; // aborts all that the current view is loading
let current; // the query on show, which outlives changes to its region and filter
let subject; // what is on show, apart from its options
let painted; // the view on show and its link, which stay while its dialog opens and closes

const behindDialog = (place) => link({ ...place, open: undefined });

function viewOf(place) {
  if (place.key !== undefined || place.upload !== undefined) return "search";
  return place.groups === undefined ? "collection" : "duplicates";
}

function frame(place, view) {
  document.body.className = view;
  byId("login").hidden = true;
  byId("layout").hidden = byId("toolbar").hidden = false;
  byId("invitation").hidden = byId("find").hidden = view !== "collection";
  byId("add").hidden = view !== "collection" || !server.write;
  byId("query").hidden = view !== "search";
  byId("filter-toggle").hidden = view === "duplicates";
  byId("mirror").checked = Boolean(place.mirror);
  byId("closer").checked = Boolean(place.detail);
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
  setChildren(byId("view"), ...content);
  byId("view").ariaBusy = false;
}

function dropQuery() {
  current?.life.abort();
  current = undefined;
  showEntry(undefined);
  for (const id of ["query-picture", "query-name", "query-hint"]) byId(id).replaceChildren();
}

async function search(place, signal) {
  if (!current) {
    const life = new AbortController();
    const query = await loadQuery(place, life.signal);
    if (signal.aborted) life.abort();
    signal.throwIfAborted();
    current = { life, query, selector: new Selector(query, life.signal) };
    showEntry(query.entry);
  }
  current.selector.show(place.region);
  current.selector.mark([]);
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
  const scrolled = isNew ? (history.state?.scrolled ?? 0) : scrollY;
  const focusedPart = document.activeElement.closest("[id][tabindex]")?.id;
  painted = undefined;
  closeDialog();
  hideToast();
  if (isNew) {
    dropQuery();
    paint({ title: view === "search" ? "Searching…" : TITLES[view], content: [placeholders(12)] });
    scrollTo(0, 0);
  }
  byId("view").ariaBusy = true;
  try {
    frame(place, view);
    await learnAboutServer(signal);
    frame(place, view);
    const page = await { collection, duplicates, search }[view](place, signal);
    signal.throwIfAborted();
    paint({ title: TITLES[view], ...page });
    scrollTo(0, scrolled);
    painted = { ...page, link: behindDialog(place) };
  } catch (error) {
    if (signal.aborted) return;
    if (!current) {
      byId("query").hidden = true;
      byId("invitation").hidden = view === "duplicates";
    }
    const title = view === "search" ? "Cannot search with this" : "Cannot load this page";
    paint({ title: TITLES[view], content: [failure(title, error, draw)] });
  }
  const isFocusLost = document.activeElement === document.body || !document.activeElement.checkVisibility();
  if (previous && isFocusLost) (byId(focusedPart) ?? byId("title")).focus({ preventScroll: true });
  if (painted) followDialog();
}

function followDialog() {
  const { open } = here();
  if (open === undefined || !painted.open?.(open)) closeDialog();
}

byId("to-duplicates").href = link({ groups: 0 });
byId("mirror").onchange = ({ target }) => change({ mirror: target.checked || undefined });
byId("closer").onchange = ({ target }) => change({ detail: target.checked || undefined });

addEventListener("tokenneeded", () => {
  drawing.abort();
  painted = undefined;
  closeDialog();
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
addEventListener("click", () => history.replaceState({ ...history.state, scrolled: scrollY }, ""), { capture: true });
addEventListener("hashchange", () => (painted?.link === behindDialog(here()) ? followDialog() : draw()));
addEventListener("refresh", draw);
draw();
