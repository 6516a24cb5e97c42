// One hit beside the query, with a line for each matched feature.
// The verdict is always the search's. The comparison only adds the features.

import { showDialog, showPictures, showVerdict } from "./dialog.js";
import { button, byId, checkbox, setChildren, svg } from "./dom.js";
import { factList } from "./entry.js";
import { LARGE, changeBoxes, outline, picture, thumbnail, urlOf } from "./pictures.js";
import { filtered, here, moveOn } from "./place.js";
import { boxCorners } from "./selector.js";
import { counted } from "./words.js";

const MOST_LINES = 40; // more would hide the pictures
const MOST_DOTS = 200;
const SIDE = 1000; // the extent that both pictures share, in the drawing's units
const GAP = 24;
const controls = [
  checkbox("Features", { id: "features", checked: "" }),
  button("Search from this image", () => moveOn(filtered({ key: here().open })), { class: "primary" }),
];

// A badge's word and class.
export function verdictOf({ match, copy, edited, confirmed }) {
  if (copy) return [confirmed ? "Copy" : "Likely copy", "copy"];
  if (edited) return ["Edited", "edited"];
  return match ? ["Match", "match"] : ["Look-alike", "quiet"];
}

function explanation(hit) {
  if (!hit.match) return "Too little agrees for a match.";
  let what = "The same thing";
  if (hit.copy) what = "The same picture, unchanged where the two overlap";
  if (hit.edited) what = `The same picture, with ${counted(hit.changes.length, "change")} boxed`;
  const doubt = (hit.copy || hit.edited) && !hit.confirmed ? " It was judged by sketches, which miss small changes." : "";
  return `${what}${hit.mirrored ? ", mirrored" : ""}: ${counted(hit.inliers, "feature")} in the same layout.${doubt}`;
}

export async function showDetail(query, place, hits, position) {
  const signal = showDialog(hits, position, controls);
  const hit = hits[position];
  setChildren(byId("dialog-facts"), factList(hit));
  showVerdict(verdictOf(hit), explanation(hit));
  showPictures(pair(query, place.region, hit));

  const [image, compared] = await Promise.allSettled([
    thumbnail(hit.key, LARGE, signal),
    hit.match && query.ask("compare", { other_key: hit.key }, place, signal),
  ]);
  if (signal.aborted) return;
  const evidence = compared.value?.answer?.hit.match ? compared.value : undefined;
  showVerdict(verdictOf(hit), explanation(hit), [image.reason, compared.reason].filter(Boolean));
  showPictures(pair(query, place.region, hit, image.value && urlOf(image.value, signal), evidence));
}

const spread = (items, most) => items.filter((_, row) => row % Math.ceil(items.length / most) === 0);

// Side by side at one height or, on an upright screen, one above the other at one width.
function pair(query, region, hit, url, evidence) {
  const shared = innerWidth < innerHeight ? 0 : 1;
  let offset = 0;
  const [left, right] = [
    [query.size, picture(query.size, query.url, outline(boxCorners(region, query.size) ?? hit.query_outline, query.size))],
    [hit.size, picture(hit.size, url, outline(hit.outline, hit.size), changeBoxes(hit.changes))],
  ].map(([size, element]) => {
    const zoom = SIDE / size[shared];
    const [x, y] = shared ? [offset, 0] : [0, offset];
    const box = { x, y, width: size[0] * zoom, height: size[1] * zoom };
    for (const [name, value] of Object.entries(box)) element.setAttribute(name, value);
    element.removeAttribute("class");
    offset += size[1 - shared] * zoom + GAP;
    return { element, at: ([u, v], scale = 1) => [x + u * scale * zoom, y + v * scale * zoom] };
  });
  const ends = spread(evidence?.answer.keypoints.map((point, row) => [
    left.at(evidence.answer.query_keypoints[row], evidence.scale),
    right.at(point),
  ]) ?? [], MOST_DOTS);
  const lines = spread(ends, MOST_LINES).map(([from, to]) => `M${from}L${to}`);
  const dots = ends.flat().map((end) => `M${end}h0`).join("");
  const extent = shared ? [offset - GAP, SIDE] : [SIDE, offset - GAP];
  return svg("svg", { viewBox: `0 0 ${extent.join(" ")}`, class: "picture", role: "img", "aria-label": "The query and the hit" },
    left.element, right.element,
    svg("path", { class: "lines", d: lines.join("") }),
    svg("path", { class: "dots rim", d: dots }),
    svg("path", { class: "dots", d: dots }));
}
