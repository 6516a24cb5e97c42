// A search's hits, with matches set apart from look-alikes.

import { openDetail } from "./detail.js";
import { counted, html, notice } from "./dom.js";
import { clearButton, filterParameters, isFiltered, suggestFields } from "./filter.js";
import { card } from "./pictures.js";
import { change } from "./place.js";

const FIRST_HITS = 24;
const MOST_HITS = 1000;

export async function results(place, query, selector, signal) {
  const k = place.k ?? FIRST_HITS;
  const parameters = { ...filterParameters(place), group_by: place.group, k };
  const started = performance.now();
  const { answer, scale, fromThumbnail } = await query.ask("search", parameters, place, signal);
  const milliseconds = Math.round(performance.now() - started);
  const hits = answer.hits.filter((hit) => hit.key !== place.key);
  for (const hit of hits) hit.query_outline &&= hit.query_outline.map(([x, y]) => [x * scale, y * scale]);
  suggestFields(hits);

  const cards = hits.map((hit, position) => {
    const mark = () => selector.hint(hit.query_outline);
    const unmark = () => selector.hint(null);
    const onclick = () => openDetail(query, place, hits, position);
    const events = { onclick, onpointerenter: mark, onfocus: mark, onpointerleave: unmark, onblur: unmark };
    return card("button", events, hit, signal, ...facts(hit));
  });
  const [matches, others] = [true, false].map((match) => cards.filter((_, at) => hits[at].match === match));
  const isCut = answer.hits.length === k && !others.length;
  const lost = answer.missing_shards ? `, incomplete: searched without ${answer.missing_shards.join(", ")}` : "";
  const more = () => change({ k: Math.min(4 * k, MOST_HITS) });
  return {
    title: matches.length ? `${isCut ? "The best " : ""}${counted(matches.length, "match", "matches")}` : "No match",
    status: `${milliseconds} ms${fromThumbnail ? ", searched with the stored thumbnail" : ""}${lost}`,
    content: [
      answer.missing_shards && html("p", { class: "warning", role: "alert" },
        `Matches may be missing: ${counted(answer.missing_shards.length, "shard")} could not be searched.`),
      matches.length ? html("section", { class: "grid matches", "aria-label": "Matches" }, matches) : noMatch(place),
      isCut && k < MOST_HITS && html("div", { class: "pager" }, html("button", { onclick: more }, "Show more")),
      others.length > 0 && html("section", { class: "others", "aria-label": "Look-alikes" },
        html("h2", {}, "Look-alikes"),
        html("p", { class: "hint" }, "Not matches: they share some texture with the query, but not its layout."),
        html("div", { class: "grid" }, others)),
    ],
  };
}

function facts(hit) {
  if (!hit.match) return [];
  return [
    html("span", { class: "badge" }, hit.copy ? "Copy" : "Match"),
    hit.mirrored && html("span", { class: "badge quiet" }, "Mirrored"),
    html("span", {}, counted(hit.inliers, "feature")),
  ];
}

function noMatch(place) {
  const images = `${place.key === undefined ? "image" : "other image"} ${isFiltered(place) ? "that passes the filter" : "in the collection"}`;
  const advice = place.region ? "Try a larger box." : "If the thing is small in the picture, drag a box around it.";
  return notice(`No ${images} shows this`, advice, isFiltered(place) && clearButton());
}
