// The filter form and its chips.

import { byId, html, plain } from "./dom.js";
import { change, here } from "./place.js";

const MOST_SUGGESTIONS = 100;
const AS_TYPED = { eq: "same", ne: "differs" }; // so that 5 finds 5.0
const suggested = new Set();

export const isFiltered = (place) => Boolean(place.prefix || place.conditions?.length);

export function filterParameters({ prefix, conditions = [] }) {
  const where = Object.create(null);
  for (const [field, operator, value] of conditions) (where[field] ??= {})[AS_TYPED[operator] ?? operator] = value;
  return { prefix, where: conditions.length ? JSON.stringify(where) : undefined };
}

export const clearButton = () =>
  html("button", { onclick: () => apply({ prefix: undefined, conditions: undefined }) }, "Clear the filter");

export function suggestFields(images) {
  for (const name of images.flatMap((image) => Object.keys(image.metadata))) {
    if (suggested.has(name) || suggested.size >= MOST_SUGGESTIONS) continue;
    suggested.add(name);
    byId("fields").append(html("option", { value: name }));
  }
}

export function showFilter(place, searching) {
  const { prefix, group, conditions = [] } = place;
  byId("prefix").value = prefix ?? "";
  byId("group").value = group ?? "";
  byId("group-label").hidden = !searching;
  const chips = conditions.map((condition, position) => {
    const [field, operator, value] = condition;
    const test = [...byId("operator").options].find((option) => option.value === operator)?.text;
    return chip(`${field} ${test} ${value}`, { conditions: conditions.toSpliced(position, 1) });
  });
  if (prefix) chips.unshift(chip(`key starts with ${prefix}`, { prefix: undefined }));
  if (group) chips.push(chip(`best hit for each ${group}`, { group: undefined }));
  byId("chips").replaceChildren(...chips);
}

export function openFilter(open) {
  byId("filter").hidden = !open;
  byId("filter-toggle").setAttribute("aria-expanded", open);
}

const apply = (changes) => change({ ...changes, after: undefined, k: undefined });

const chip = (text, removal) =>
  html("button", { class: "chip", "aria-label": `Remove filter: ${plain(text)}`, onclick: () => apply(removal) },
    html("span", { class: "name" }, plain(text)), "✕");

// Equality is on text, which also finds numbers. A range of numbers must not sort as text.
function operand(operator, text) {
  if (operator === "in") return text.split(",").map((item) => item.trim());
  const isRange = operator === "gte" || operator === "lte";
  return isRange && text.trim() && Number.isFinite(Number(text)) ? Number(text) : text;
}

byId("filter-toggle").onclick = () => {
  openFilter(byId("filter").hidden);
  byId("prefix").focus();
};

byId("operator").onchange = ({ target }) => {
  byId("value").placeholder = target.value === "in" ? "red, blue" : "";
};

byId("value").oninput = ({ target }) => (byId("field").required = target.value !== "");

byId("filter").onsubmit = (event) => {
  event.preventDefault();
  const [prefix, field, operator, value, group] =
    ["prefix", "field", "operator", "value", "group"].map((id) => byId(id).value);
  const conditions = (here().conditions ?? []).filter(([name, test]) => name !== field || test !== operator);
  if (field) conditions.push([field, operator, operand(operator, value)]);
  Object.assign(byId("field"), { value: "", required: false });
  byId("value").value = "";
  apply({
    prefix: prefix || undefined,
    group: group || undefined,
    conditions: conditions.length ? conditions : undefined,
  });
};
