// A search's hits: copies, edited ones and other matches, each apart, and then look-alikes.

import { showDetail, verdictOf } from "./detail.js";
import { openDialog } from "./dialog.js";
import { badge, button, html, notice, warning } from "./dom.js";
import { clearButton, filterParameters, filterWarnings, isFiltered } from "./filter.js";
import { card } from "./pictures.js";
import { change } from "./place.js";
import { counted, whereInFile } from "./words.js";

const FIRST_HITS = 24;
const MOST_HITS = 1000;
const KINDS = [
  ["Copies", "Where they overlap, nothing visible differs.", (hit) => hit.copy],
  ["Edited", "The same picture, with changes.", (hit) => hit.edited],
  ["Matches", "The same thing, in another picture.", (hit) => hit.match && !hit.copy && !hit.edited],
];

export async function results(place, query, selector, signal) {
  const k = place.k ?? FIRST_HITS;
  const parameters = { ...filterParameters(place), group_by: place.group, detail: place.detail, k };
  const started = performance.now();
  const { answer, scale, fromThumbnail } = await query.ask("search", parameters, place, signal);
  const milliseconds = Math.round(performance.now() - started);
  const found = answer.hits.filter((hit) => hit.key !== place.key);
  for (const hit of found) hit.query_outline &&= hit.query_outline.map(([x, y]) => [x * scale, y * scale]);
  const matches = KINDS.flatMap(([, , holds]) => found.filter(holds));
  const others = found.filter((hit) => !hit.match);
  const hits = [...matches, ...others];
  selector.mark(matches.map((hit) => hit.query_outline));

  function cardOf(hit) {
    const position = hits.indexOf(hit);
    const [single, all] = [() => selector.single(position), () => selector.single(undefined)];
    const events = { onclick: () => openDialog(hit.key), onpointerenter: single, onfocus: single, onpointerleave: all, onblur: all };
    const element = card("button", events, hit, signal, ...facts(hit));
    if (hit.match && matches.length > 1) element.prepend(html("b", { class: "number" }, `${position + 1}`));
    return element;
  }

  const section = (title, text, some, kind) => some.length > 0 && html("section", { class: kind, "aria-label": title },
    html("div", { class: "heading" }, html("h2", {}, title), html("p", { class: "hint" }, text)),
    html("div", { class: "grid" }, some.map(cardOf)));
  const isCut = answer.hits.length === k && !others.length;
  const lost = answer.missing_shards ? `, incomplete: searched without ${answer.missing_shards.join(", ")}` : "";
  const more = () => change({ k: Math.min(4 * k, MOST_HITS) });
  return {
    title: matches.length ? `${isCut ? "The best " : ""}${counted(matches.length, "match", "matches")}` : "No match",
    status: `${milliseconds} ms${fromThumbnail ? ", searched with the stored thumbnail" : ""}${lost}`,
    content: [
      filterWarnings(answer),
      answer.missing_shards && warning(`Matches may be missing: ${counted(answer.missing_shards.length, "shard")} could not be searched.`),
      matches.length
        ? html("div", { class: "kinds" }, KINDS.map(([title, text, holds]) => section(title, text, matches.filter(holds), "matches")))
        : noMatch(place, query),
      isCut && k < MOST_HITS && html("div", { class: "pager" }, button("Show more", more)),
      section("Look-alikes", "Not matches: they share some texture with the query, but not its layout.", others, "others"),
    ],
    open(key) {
      const position = hits.findIndex((hit) => hit.key === key);
      return position >= 0 && showDetail(query, place, hits, position);
    },
  };
}

const facts = (hit) => [
  hit.match && badge(...verdictOf(hit)),
  hit.match && hit.mirrored && badge("Mirrored", "quiet"),
  whereInFile(hit) && badge(whereInFile(hit), "quiet"),
  hit.match && html("span", {}, counted(hit.inliers, "feature")),
];

function noMatch(place, query) {
  const images = `${place.key === undefined ? "image" : "other image"} ${isFiltered(place) ? "that passes the filter" : "in the collection"}`;
  const advice = place.region ? "Try a larger box." : "If the thing is small in the picture, select it as a detail.";
  return notice(`No ${images} shows this`, advice, html("div", { class: "row" },
    query.url && !place.detail && button("Look closer", () => change({ detail: true })),
    isFiltered(place) && clearButton()));
}
