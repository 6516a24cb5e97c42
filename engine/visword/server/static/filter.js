// The filter form and its chips. Values go as typed: the server knows each field's numbers and dates.

import { call } from "./api.js";
import { attempt, button, byId, html, setChildren, warning } from "./dom.js";
import { change, here } from "./place.js";
import { plain, sentence } from "./words.js";

export const isFiltered = (place) => Boolean(place.prefix || place.conditions?.length);

export const filterParameters = ({ prefix, conditions }) => ({ prefix, typed: conditions && JSON.stringify(conditions) });

export const filterWarnings = ({ warnings = [] }) => warnings.map((text) => warning(sentence(text)));

export const clearButton = () =>
  button("Clear the filter", () => apply({ prefix: undefined, conditions: undefined, name: undefined }));

export function showFilter(place, searching) {
  const { prefix, group, conditions = [] } = place;
  if (document.activeElement !== byId("prefix")) byId("prefix").value = prefix ?? "";
  byId("group").value = group ?? "";
  byId("group-label").hidden = !searching;
  const chips = conditions.map(([field, operator, value], position) => {
    const test = [...byId("operator").options].find((option) => option.value === operator)?.text;
    return chip(`${field} ${test} ${value}`, { conditions: unlessEmpty(conditions.toSpliced(position, 1)) });
  });
  if (prefix) chips.unshift(chip(`key starts with ${prefix}`, { prefix: undefined }));
  if (group) chips.push(chip(`best hit for each ${group}`, { group: undefined }));
  byId("chips").replaceChildren(...chips);
}

export function openFilter(open) {
  byId("filter").hidden = !open;
  byId("filter-toggle").ariaExpanded = open;
}

async function offerFields() {
  const { fields } = await call("GET", "fields", {});
  const options = () => fields.map((name) => html("option", { value: name }, plain(name)));
  const none = (text) => html("option", { value: "" }, text);
  setChildren(byId("field"), fields.length ? options() : none("No image has metadata"));
  setChildren(byId("group"), none("image"), options());
  byId("group").value = here().group ?? "";
  byId("operator").disabled = byId("value").disabled = !fields.length;
  openFilter(true);
  byId(fields.length ? "field" : "prefix").focus();
}

const unlessEmpty = (list) => (list.length ? list : undefined);

const apply = (changes) => change({ ...changes, after: undefined, k: undefined });

const chip = (text, removal) =>
  html("button", { class: "chip", "aria-label": `Remove filter: ${plain(text)}`, onclick: () => apply(removal) },
    html("span", { class: "name" }, plain(text)), "✕");

byId("filter-toggle").onclick = () => (byId("filter").hidden ? attempt(offerFields) : openFilter(false));

byId("operator").onchange = ({ target }) => {
  byId("value").placeholder = target.value === "in" ? "red; blue" : "";
};

byId("filter").onsubmit = (event) => {
  event.preventDefault();
  const [prefix, field, operator, value, group] =
    ["prefix", "field", "operator", "value", "group"].map((id) => byId(id).value);
  const added = value.trim() ? [[field, operator, value.trim()]] : [];
  byId("value").value = "";
  apply({
    prefix: prefix || undefined,
    group: (!byId("group-label").hidden && group) || undefined,
    conditions: unlessEmpty([...(here().conditions ?? []), ...added]),
  });
};
