// What the index knows of a stored picture, and changing or removing it.

import { call, parse, server } from "./api.js";
import { attempt, button, byId, html, setChildren, toast } from "./dom.js";
import { filtered, moveOn, refresh } from "./place.js";
import { newRemoval, offerUndo } from "./undo.js";
import { bytes, pixels, plain, shortName, valueText, whereInFile } from "./words.js";

// Of an entry or a hit.
export function factList(image) {
  const { key, source, size, file_bytes, score, metadata } = image;
  const own = [
    ["Key", key],
    ["Source", source !== key && source],
    ["In its file", whereInFile(image)],
    ["Size", pixels(size) + (file_bytes ? `, ${bytes(file_bytes)}` : "")],
    ["Score", score?.toFixed(3)],
  ];
  const rows = [...Object.entries(metadata), ...own.filter(([, value]) => value)];
  return html("dl", {}, rows.flatMap(([name, value]) => [html("dt", {}, plain(name)), html("dd", {}, plain(valueText(value)))]));
}

export function showEntry(entry) {
  byId("about").hidden = !entry;
  if (!entry) return;
  setChildren(byId("about-entry"), factList(entry), server.write && html("div", { class: "row" },
    button("Edit metadata", () => edit(entry), { id: "edit" }),
    button("Remove from index", () => attempt(() => remove(entry)), { id: "remove" })));
}

async function remove(entry) {
  const undo = newRemoval();
  await call("DELETE", "image", { key: entry.key, undo });
  const pages = entry.parent || !whereInFile(entry) ? "" : ", with the rest of its file's pictures,";
  offerUndo(undo, `Removed ${shortName(entry)}${pages} from the index. No file was deleted.`);
  moveOn(filtered());
  byId("undo").focus();
}

// A value that was a number, a list or the like stays one if it can. All else is text.
function asValue(text, old) {
  try {
    return old === undefined || typeof old === "string" ? text : parse(text);
  } catch {
    return text;
  }
}

function fieldRow(name, value) {
  const input = (tag, label, text) =>
    Object.assign(html(tag, { "aria-label": label, placeholder: label, autocapitalize: "off", rows: 1 }), { value: text });
  const inputs = [input("input", "Field", name ?? ""), input("textarea", "Value", valueText(value ?? (name ? null : "")))];
  const typed = () => inputs.map((each) => each.value);
  const atFirst = typed();
  const drop = () => {
    element.remove();
    byId("add-field").focus();
  };
  const element = html("div", { class: "field" }, inputs, button("✕", drop, { "aria-label": "Remove this field" }));

  // Only what was typed over is sent, so that nothing else is respelt.
  function read() {
    const [newName, text] = typed();
    const [isRenamed, isRetyped] = [newName !== atFirst[0], text !== atFirst[1]];
    return {
      name: isRenamed ? newName.trim() : name,
      value: isRetyped || name === undefined ? asValue(text, value) : value,
      isChanged: isRenamed || isRetyped,
    };
  }
  return { element, read };
}

function edit(entry) {
  const rows = Object.entries(entry.metadata).map(([name, value]) => fieldRow(name, value));
  if (!rows.length) rows.push(fieldRow());
  const list = html("div", { class: "stack" }, rows.map((row) => row.element));
  const more = () => {
    rows.push(fieldRow());
    list.appendChild(rows.at(-1).element).firstChild.focus();
  };
  const leave = (shown) => {
    showEntry(shown);
    byId("edit").focus();
  };

  async function save() {
    const fields = rows.filter((row) => row.element.isConnected).map((row) => row.read());
    const changed = fields.filter((field) => field.isChanged);
    const names = fields.map((field) => field.name).filter((name) => name !== undefined);
    if (changed.some((field) => !field.name)) return toast("Each field needs a name.");
    if (new Set(names).size < names.length) return toast("Two fields have the same name.");
    const set = JSON.stringify(Object.fromEntries(changed.map(({ name, value }) => [name, value])));
    const unset = JSON.stringify(Object.keys(entry.metadata).filter((name) => !names.includes(name)));
    await call("PATCH", "fields", { key: entry.key, set, unset });
    leave(await call("GET", "image", { key: entry.key }));
    refresh();
  }

  const onsubmit = (event) => {
    event.preventDefault();
    attempt(save);
  };
  setChildren(byId("about-entry"), html("form", { class: "stack", "aria-label": "Metadata", onsubmit }, list,
    html("div", { class: "row" },
      html("button", { class: "primary" }, "Save"),
      button("Add a field", more, { id: "add-field" }),
      button("Cancel", () => leave(entry)))));
  list.querySelector("input").focus();
}

byId("about").open = matchMedia("(width > 760px)").matches; // on a phone it would push the hits away
