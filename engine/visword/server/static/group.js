// One group of a scan, in the server's order: of copies, the first is the one to keep.

import { server } from "./api.js";
import { openDialog } from "./dialog.js";
import { badge, button, html } from "./dom.js";
import { card } from "./pictures.js";
import { link } from "./place.js";
import { removeSpares } from "./spares.js";
import { bytes, counted, folderOf, number, pixels, shortName } from "./words.js";

const FIRST_MEMBERS = 12;
const MORE_MEMBERS = 120;
const NOUNS = { copies: ["copy", "copies"], edits: ["version"], views: ["view"] };

// A badge's word and class, and the same in a sentence.
export const RELATIONS = {
  identical: ["Identical", "quiet", "The same bytes as the first."],
  resaved: ["Resaved", "quiet", "The same picture, saved again."],
  smaller: ["Smaller", "quiet", "The same picture, with fewer pixels."],
  enlarged: ["Enlarged", "quiet", "The same picture, with more pixels but no more detail."],
  cropped: ["Cropped", "quiet", "A part of the first."],
  turned: ["Turned", "quiet", "The same picture, turned."],
  mirrored: ["Mirrored", "quiet", "The same picture, flipped."],
  edited: ["Edited", "edited", "Something visible differs from the first."],
  view: ["Another view", "match", "It shows the same thing as the first."],
};

export const hasSpares = (group) => group.kind === "copies" && group.confirmed;

export const measures = ({ size, file_bytes }) => pixels(size) + (file_bytes ? ` · ${bytes(file_bytes)}` : "");

const breakable = (path) => path.split(/(?<=[/\\])/).flatMap((part) => [part, html("wbr")]);

function whyFirst(group) {
  const [first, ...others] = group.members;
  if (group.gone.includes(first.key)) return `${shortName(first)} has left the index since the scan. Scan again.`;
  if (group.kind !== "copies") return "These may be different pictures, so none is spare.";
  if (!group.confirmed) return "These were judged by sketches, which miss small changes, so none is spare.";
  const reason = others.every(({ relation }) => relation === "identical")
    ? "all have the same bytes, and it is the oldest"
    : "it shows the whole picture, and none has more real detail";
  return `Keep ${shortName(first)}: ${reason}.`;
}

export function groupSection(group, position, scan, signal) {
  const { members } = group;
  const gone = new Set(group.gone);
  const canRemove = server.write && hasSpares(group) && !gone.has(members[0].key);
  const remove = (key) => removeSpares(scan, { start: position, count: 1 }, key);

  function item(member) {
    const isFirst = member === members[0];
    const relation = isFirst ? (hasSpares(group) ? ["Keep", "copy"] : ["First", "quiet"]) : RELATIONS[member.relation];
    const facts = [badge(...relation), html("span", {}, measures(member))];
    const folder = member.source && html("span", { class: "path" }, breakable(folderOf(member.source)));
    if (gone.has(member.key)) {
      const missing = "No longer in the index";
      return html("div", { class: "member removed" }, card("div", {}, { ...member, missing }, signal, ...facts, folder));
    }
    const name = shortName(member);
    const compare = () => openDialog(member.key);
    return html("div", { class: isFirst && hasSpares(group) ? "member kept" : "member" },
      isFirst
        ? card("a", { href: link({ key: member.key }) }, member, signal, ...facts, folder)
        : card("button", { onclick: compare }, member, signal, ...facts, folder),
      !isFirst && html("div", { class: "actions" },
        button("Compare", compare, { "aria-label": `Compare ${name}` }),
        canRemove && button("Remove", () => remove(member.key), { "aria-label": `Remove ${name} from the index` })));
  }

  const grid = html("div", { class: "grid" });
  const more = button("", () => {
    const firstNew = grid.children.length;
    showMore(MORE_MEMBERS);
    grid.children[firstNew].querySelector("button")?.focus();
  }, { class: "more" });
  function showMore(count) {
    grid.append(...members.slice(grid.children.length, grid.children.length + count).map(item));
    const left = members.length - grid.children.length;
    more.hidden = !left;
    more.textContent = left > MORE_MEMBERS ? `Show ${MORE_MEMBERS} more of ${number(left)}` : `Show the other ${left}`;
  }
  showMore(FIRST_MEMBERS);

  const spare = group.spare_bytes ? `, ${bytes(group.spare_bytes)} spare` : "";
  const left = members.length - 1 - gone.size;
  return html("section", { id: `group-${position}`, class: "group", tabindex: -1 },
    html("div", { class: "row" },
      html("div", { class: "grow" },
        html("h2", {}, counted(members.length, ...NOUNS[group.kind]) + spare),
        html("p", { class: "hint" }, whyFirst(group))),
      canRemove && left > 0 && button(`Remove ${counted(left, "spare")} from the index`, () => remove(undefined))),
    grid, more);
}
