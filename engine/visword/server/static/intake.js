// Files that are dropped, pasted or picked, to search with or to add.

import { add } from "./adding.js";
import { server } from "./api.js";
import { attempt, byId, toast } from "./dom.js";
import { filtered, go } from "./place.js";
import { keep } from "./query.js";

const DRAG_SILENCE = 1000; // milliseconds; a drag that is still over the page reports more often
let dragTimer;

function searchWith(file) {
  if (file) go(filtered({ upload: keep(file) }));
  else toast("That was not a file. Copy the picture itself, or save it first: links are not fetched.");
}

// A file of a dropped folder is named by its path from there. Hidden ones are left out.
async function filesIn(entry) {
  if (entry.isFile) return [{ key: entry.fullPath.slice(1), open: () => new Promise(entry.file.bind(entry)) }];
  const [reader, found] = [entry.createReader(), []];
  for (let some; (some = await new Promise(reader.readEntries.bind(reader))).length;) {
    for (const inner of some) if (!inner.name.startsWith(".")) found.push(await filesIn(inner));
  }
  return found.flat();
}

const named = (file) => ({ key: file.name, open: () => file });

function addDropped(items) {
  const found = [...items].filter((item) => item.kind === "file").map((item) => {
    const entry = item.webkitGetAsEntry();
    return entry?.isDirectory ? filesIn(entry) : named(item.getAsFile());
  });
  if (found.length) attempt(async () => add((await Promise.all(found)).flat()));
  else searchWith(undefined);
}

function showDropZones(target) {
  byId("dropping").hidden = !target;
  byId("drop-to-add").hidden = !server.write;
  for (const zone of byId("dropping").children) zone.classList.toggle("aimed", zone === target);
  clearTimeout(dragTimer);
  // No event tells of a drag that was cancelled, or that left in a hurry.
  if (target) dragTimer = setTimeout(showDropZones, DRAG_SILENCE);
}

function onPicked(input, take) {
  input.onchange = () => {
    if (input.files.length) take([...input.files]);
    input.value = "";
  };
}

onPicked(byId("file"), ([file]) => searchWith(file));
onPicked(byId("files"), (files) => add(files.map(named)));
byId("pick").onclick = byId("invitation").onclick = () => byId("file").click();
byId("add").onclick = () => byId("files").click();

addEventListener("paste", ({ clipboardData, target }) => {
  if (clipboardData.files.length || !target.matches?.("input, textarea")) searchWith(clipboardData.files[0]);
});

addEventListener("dragstart", (event) => event.preventDefault()); // of the page's own links
for (const kind of ["dragenter", "dragover"]) {
  addEventListener(kind, (event) => {
    event.preventDefault();
    showDropZones(event.target);
  });
}
addEventListener("dragleave", ({ relatedTarget }) => relatedTarget || showDropZones(undefined));
addEventListener("drop", (event) => {
  event.preventDefault();
  showDropZones(undefined);
  if (event.target === byId("drop-to-add")) addDropped(event.dataTransfer.items);
  else searchWith(event.dataTransfer.files[0]);
});
