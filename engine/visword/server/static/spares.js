// Removing and listing the spares of some groups. The server decides what is spare, and checks
// each file again, so many groups go a few at a time.

import { call } from "./api.js";
import { attempt, html, toast } from "./dom.js";
import { refresh } from "./place.js";
import { newRemoval, offerUndo } from "./undo.js";
import { counted, number, plain, skippedText } from "./words.js";

const GROUPS_AT_ONCE = 20;
let isBusy = false;

async function* inSteps(method, scan, { start, count }, parameters) {
  if (isBusy) throw new Error("the last spares are still being checked");
  isBusy = true;
  try {
    for (let done = 0; done < count; done += GROUPS_AT_ONCE) {
      if (count > GROUPS_AT_ONCE) toast(`Checking the files: ${number(done)} of ${counted(count, "group")}…`);
      const range = { start: start + done, limit: Math.min(GROUPS_AT_ONCE, count - done) };
      yield await call(method, "spares", { scan: scan.id, ...range, ...parameters });
    }
  } finally {
    isBusy = false;
  }
}

// With `key`, only that spare goes. Trying again after a failure adds to the same removal.
export function removeSpares(scan, groups, key) {
  const undo = newRemoval();
  let removed = 0;
  const done = () => `Removed ${counted(removed, "spare")} from the index. No file was deleted.`;
  return attempt(async () => {
    const skipped = [];
    try {
      for await (const step of inSteps("DELETE", scan, groups, { key, undo })) {
        removed += step.removed;
        skipped.push(...step.skipped);
      }
    } finally {
      const stayed = skipped.length ? ` ${skippedText(skipped, "stayed")}` : "";
      if (removed) offerUndo(undo, done() + stayed);
    }
    refresh();
    if (!removed) toast(skipped.length ? skippedText(skipped, "stayed") : "No spare is left in the index.");
  });
}

// One path a line. A name that such a list would garble could be taken for another file's.
export function downloadSpares(scan, groups) {
  return attempt(async () => {
    const [files, skipped] = [[], []];
    for await (const step of inSteps("GET", scan, groups, {})) {
      skipped.push(...step.skipped);
      for (const file of step.files) {
        if (plain(file) === file) files.push(`${file}\n`);
        else skipped.push({ key: file, reason: "its name is not plain text" });
      }
    }
    const href = URL.createObjectURL(new Blob(files, { type: "text/plain" }));
    html("a", { href, download: "spare-files.txt" }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
    toast(`Listed ${counted(files.length, "spare file")}. ${skipped.length ? skippedText(skipped, "left out") : ""}`);
  });
}
