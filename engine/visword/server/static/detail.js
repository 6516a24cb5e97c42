// One hit beside the query, with a line for each matched feature.

import { byId, counted, html, plain, sentence, shortName, svg } from "./dom.js";
import { LARGE, outline, picture, thumbnail, urlOf } from "./pictures.js";
import { filtered, link } from "./place.js";
import { boxCorners } from "./selector.js";

const MOST_LINES = 60; // more would hide the pictures; every feature still gets its dot
const SIDE = 1000; // the extent that both pictures share, in the drawing's units
const GAP = 24;
const dialog = byId("detail");
let loading;

export async function openDetail(query, place, hits, position) {
  loading?.abort();
  const { signal } = (loading = new AbortController());
  const hit = hits[position];
  for (const [id, step] of [["detail-previous", -1], ["detail-next", 1]]) {
    const exists = position + step in hits;
    byId(id).setAttribute("aria-disabled", !exists);
    byId(id).onclick = () => exists && openDetail(query, place, hits, position + step);
  }
  byId("detail-name").textContent = shortName(hit);
  byId("detail-search").href = link(filtered({ key: hit.key }));
  byId("detail-facts").replaceChildren(...facts(hit));
  const show = (url, evidence, text) => {
    byId("detail-pair").replaceChildren(pair(query, place.region, hit, url, evidence));
    byId("detail-verdict").replaceChildren(
      html("span", { class: hit.match ? "badge" : "badge quiet" }, hit.copy ? "Copy" : hit.match ? "Match" : "Look-alike"),
      ` ${text}`);
  };
  show(undefined, undefined, "Finding the matched features…");
  if (!dialog.open) dialog.showModal();

  const [image, compared] = await Promise.allSettled([
    thumbnail(hit.key, LARGE, signal),
    query.ask("compare", { other_key: hit.key }, place, signal),
  ]);
  if (signal.aborted) return;
  const text = compared.value ? verdict(hit, compared.value) : `The features cannot be shown. ${sentence(compared.reason.message)}`;
  const caveat = image.value ? "" : ` No preview. ${sentence(image.reason.message)}`;
  show(image.value && urlOf(image.value, signal), compared.value, text + caveat);
}

export const closeDetail = () => dialog.close();

function verdict(hit, { answer, fromThumbnail }) {
  const features = counted(answer.keypoints.length, "feature") + (fromThumbnail ? " of the query's thumbnail" : "");
  if (!hit.match) return `Too little agrees for a match: ${features}.`;
  const what = hit.copy ? "The same photograph, perhaps edited" : "The same thing";
  return `${what}${hit.mirrored ? ", mirrored" : ""}: ${features} in the same layout.`;
}

function facts({ key, source, size, score, metadata }) {
  const rows = [
    ["Key", key],
    ...(source && source !== key ? [["Source", source]] : []),
    ["Size", size.join(" × ")],
    ["Score", score.toFixed(3)],
    ...Object.entries(metadata),
  ];
  return rows.flatMap(([name, value]) => [
    html("dt", {}, plain(name)),
    html("dd", {}, plain(typeof value === "string" ? value : JSON.stringify(value))),
  ]);
}

// Side by side at one height or, on an upright screen, one above the other at one width.
function pair(query, region, hit, url, evidence) {
  const shared = innerWidth < innerHeight ? 0 : 1;
  let offset = 0;
  const [left, right] = [
    [query.size, picture(query.size, query.url, outline(boxCorners(region, query.size) ?? hit.query_outline, query.size))],
    [hit.size, picture(hit.size, url, outline(hit.outline, hit.size))],
  ].map(([size, element]) => {
    const zoom = SIDE / size[shared];
    const [x, y] = shared ? [offset, 0] : [0, offset];
    const box = { x, y, width: size[0] * zoom, height: size[1] * zoom };
    for (const [name, value] of Object.entries(box)) element.setAttribute(name, value);
    element.removeAttribute("class");
    offset += size[1 - shared] * zoom + GAP;
    return { element, at: ([u, v], scale = 1) => [x + u * scale * zoom, y + v * scale * zoom] };
  });
  const ends = (evidence?.answer.keypoints ?? []).map((point, row) => [
    left.at(evidence.answer.query_keypoints[row], evidence.scale),
    right.at(point),
  ]);
  const every = Math.ceil(ends.length / MOST_LINES);
  const lines = ends.filter((_, row) => row % every === 0).map(([from, to]) => `M${from}L${to}`);
  const dots = ends.flat().map((end) => `M${end}h0`).join("");
  const extent = shared ? [offset - GAP, SIDE] : [SIDE, offset - GAP];
  return svg("svg", { viewBox: `0 0 ${extent.join(" ")}`, class: "picture", role: "img", "aria-label": "The query and the hit" },
    left.element, right.element,
    svg("path", { class: "lines", d: lines.join("") }),
    svg("path", { class: "dots rim", d: dots }),
    svg("path", { class: "dots", d: dots }));
}

dialog.onclose = () => dialog.open || loading.abort();
dialog.onclick = ({ target }) => {
  if (target === dialog) dialog.close(); // the backdrop
};
dialog.onkeydown = ({ key, altKey }) => {
  if (key === "ArrowLeft" && !altKey) byId("detail-previous").click();
  if (key === "ArrowRight" && !altKey) byId("detail-next").click();
};
byId("detail-close").onclick = closeDetail;
