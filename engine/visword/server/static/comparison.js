// A member of a group beside its first, fitted or at full size, with the changes boxed.

import { call } from "./api.js";
import { showDialog, showPictures, showVerdict } from "./dialog.js";
import { byId, checkbox, html, setChildren } from "./dom.js";
import { RELATIONS, hasSpares, measures } from "./group.js";
import { changeBoxes, picture, urlOf } from "./pictures.js";
import { counted, plain, shortName } from "./words.js";

const SAME_SHAPE = 0.01;
const controls = [checkbox("Full size", { id: "full-size" }), checkbox("Changes", { id: "changes", checked: "" })];

export async function showComparison(group, key, mirror) {
  const [first, ...others] = group.members;
  const present = others.filter((each) => each.key === key || !group.gone.includes(each.key));
  const position = present.findIndex((each) => each.key === key);
  const member = present[position];
  const [word, kind, text] = RELATIONS[member.relation];
  const mayDiffer = kind !== "quiet";
  const signal = showDialog(present, position, controls);
  const firstWord = hasSpares(group) ? "Keep" : "First";
  const rows = [[firstWord, first], [word, member]];
  byId("changes").disabled = !mayDiffer;
  setChildren(byId("dialog-facts"), html("dl", {}, rows.flatMap(([name, each]) =>
    [html("dt", {}, name), html("dd", {}, plain(each.source ?? each.key))])));

  function show(urls, changes) {
    const panes = rows.map(([name, each], side) =>
      pane(name, each, picture(each.size, urls[side], changeBoxes(side && changes)), fullWidth(each, first, member)));
    const element = html("div", { class: "panes" }, panes);
    showPictures(element);
    scrollTogether(element, changes?.[0], member.size);
  }

  show([]);
  showVerdict([word, kind], text);
  const compare = (flipped) => call("POST", "compare", { key: first.key, other_key: key, mirror: flipped }, signal);
  const outcomes = await Promise.allSettled([
    ...[first, member].map((each) => call("GET", "picture", { key: each.key }, signal)),
    mayDiffer && compare(mirror),
  ]);
  if (signal.aborted) return;
  const changes = outcomes[2].value?.hit?.changes;
  const unmarked = member.relation === "edited" ? " The changes could not be located." : "";
  const marked = changes?.length ? ` ${counted(changes.length, "change is", "changes are")} boxed.` : unmarked;
  show(outcomes.slice(0, 2).map(({ value }) => value && urlOf(value, signal)), changes);
  showVerdict([word, kind], text + marked, outcomes.map(({ reason }) => reason).filter(Boolean));
}

// Two pictures of one shape are both shown as large as the larger, so that details line up.
function fullWidth(own, ...pair) {
  const [one, other] = pair.map(({ size }) => size[0] / size[1]);
  return Math.abs(one / other - 1) < SAME_SHAPE ? Math.max(...pair.map(({ size }) => size[0])) : own.size[0];
}

function pane(name, member, drawing, width) {
  drawing.style.setProperty("--full-width", `${width}px`);
  return html("figure", {},
    html("figcaption", { class: "name" }, html("b", {}, name), ` ${measures(member)}`),
    html("div", { class: "pane", tabindex: 0, role: "img", "aria-label": shortName(member) }, drawing));
}

// At full size both panes show the same spot, and start at the largest change.
function scrollTogether(element, change, size) {
  const panes = [...element.querySelectorAll(".pane")];
  const placed = new Map(); // where each was last put, so that its own scroll event leads nowhere
  const offsets = (each) => `${each.scrollLeft},${each.scrollTop}`;
  const centreOn = (each, [x, y]) => {
    each.scrollTo(x * each.scrollWidth - each.clientWidth / 2, y * each.scrollHeight - each.clientHeight / 2);
    placed.set(each, offsets(each));
  };
  for (const [side, own] of panes.entries()) {
    own.onscroll = () => {
      if (placed.get(own) === offsets(own)) return;
      placed.delete(own);
      const x = (own.scrollLeft + own.clientWidth / 2) / own.scrollWidth;
      const y = (own.scrollTop + own.clientHeight / 2) / own.scrollHeight;
      centreOn(panes[1 - side], [x, y]);
    };
  }
  const start = [0, 1].map((axis) => (change ? (change[axis] + change[axis + 2] / 2) / size[axis] : 0.5));
  byId("full-size").onchange = () => {
    element.classList.toggle("full", byId("full-size").checked);
    for (const each of panes) centreOn(each, start);
  };
  byId("full-size").onchange();
}
