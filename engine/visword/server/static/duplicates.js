// The scan for duplicates: its options, its progress and a page of its groups.

import { call, server } from "./api.js";
import { showComparison } from "./comparison.js";
import { attempt, button, byId, checkbox, failure, html, linkButton, notice, setChildren, warning } from "./dom.js";
import { groupSection } from "./group.js";
import { go, link, refresh } from "./place.js";
import { downloadSpares, removeSpares } from "./spares.js";
import { bytes, counted, number } from "./words.js";

const PAGE = 20;
const POLL = 700; // milliseconds
const STALE_POLL = 5000; // once a scan has ended, to tell when the collection changes
const PAST_ALL = 2 ** 31; // a scan pauses a little beyond the last group asked for
const KINDS = {
  copies: ["Copies", "The same picture, with nothing visibly different. All but the first of each group are spare."],
  edits: ["Edited versions", "All versions of a picture, changed or not. They are for review: none is spare."],
  views: ["Views of one thing", "Different photos of the same thing. They are for review: none is spare."],
};

export async function duplicates({ groups: start }, signal) {
  const read = (from, limit) => call("GET", "duplicates", { start: from, limit }, signal);
  let scan = await read(PAST_ALL, 1);
  const [head, list, footer] = [html("div"), html("div"), html("div")];
  const groups = [];
  let headShows, pagerShows; // each is drawn again only if that changes, so that it keeps the focus

  // Asks only for the groups that the page lacks.
  async function update() {
    if (groups.length < Math.min(PAGE, scan.found - start)) {
      for (const group of (await read(start + groups.length, PAGE - groups.length)).groups) {
        list.append(groupSection(group, start + groups.length, scan, signal));
        groups.push(group);
      }
    }
    const headNeeds = scan.state === "running" || `${scan.state} ${scan.stale}`;
    if (headShows !== headNeeds) setChildren(head, ...summary(scan));
    if (pagerShows !== scan.found) setChildren(footer, pager(start, scan.found));
    [headShows, pagerShows] = [headNeeds, scan.found];
    if (scan.state === "running") showProgress(head, scan.status);
    if (scan.state !== "idle") setTimeout(poll, scan.state === "running" ? POLL : STALE_POLL);
    return scan.state === "idle" ? "" : counted(scan.found, "group") + (scan.state === "done" ? "" : " so far");
  }

  async function poll() {
    try {
      const { id } = scan;
      scan = await read(PAST_ALL, 1);
      if (scan.id !== id) return refresh();
      const status = await update();
      if (byId("status").textContent !== status) byId("status").textContent = status;
    } catch (error) {
      setChildren(head, failure("The scan cannot be followed", error, refresh));
    }
  }

  function open(key) {
    const group = groups.find(({ keys }) => keys.includes(key, 1));
    return group && showComparison(group, key, scan.mirror);
  }

  return { status: await update(), content: [options(scan), head, list, footer], open };
}

async function startScan({ kind, mirror }) {
  await call("DELETE", "duplicates", {});
  await call("POST", "duplicates", { kind, mirror });
  if (location.hash === link({ groups: 0 })) refresh();
  else go({ groups: 0 });
}

function options(scan) {
  const kind = html("select", { id: "kind" }, Object.entries(KINDS).map(([value, [name]]) => html("option", { value }, name)));
  const mirror = checkbox("Mirrored too", { id: "scan-mirror" });
  const about = html("p", { class: "hint" });
  kind.value = scan.kind ?? "copies";
  mirror.control.checked = scan.mirror;
  kind.onchange = () => (about.textContent = KINDS[kind.value][1]);
  kind.onchange();
  const onsubmit = (event) => {
    event.preventDefault();
    attempt(() => startScan({ kind: kind.value, mirror: mirror.control.checked }));
  };
  const isFirst = scan.state === "idle";
  return html("form", { id: "scan", class: "panel row", tabindex: -1, "aria-label": "Scan", onsubmit },
    html("label", { class: "check" }, "Find", kind), mirror,
    html("button", isFirst ? { class: "primary" } : {}, isFirst ? "Start the scan" : "Scan again"), about);
}

function summary(scan) {
  const { state, found, unconfirmed } = scan;
  if (state === "idle") {
    return [notice("No scan yet", `A scan looks through all ${counted(server.images, "image")}. Groups appear as they are found.`)];
  }
  if (state === "running") {
    const stop = () => attempt(() => call("DELETE", "duplicates", {}).then(refresh));
    return [html("div", { class: "panel row" },
      html("label", { class: "working" }, html("span"), html("progress")), button("Stop", stop),
      html("p", { class: "hint" }, "You can search meanwhile and come back."))];
  }
  return [
    state === "failed" && failure("The scan failed", new Error(scan.error)),
    state === "stopped" && warning("The scan was stopped, so there may be more groups."),
    scan.stale && warning("The collection has changed since this scan.", button("Scan again", () => attempt(() => startScan(scan)))),
    state === "done" && !found && notice("No duplicates", `The scan found no ${KINDS[scan.kind][0].toLowerCase()}.`),
    scan.spares > 0 && spares(scan),
    unconfirmed > 0 && html("p", { class: "hint left-out" },
      `${counted(unconfirmed, "likely copy was", "likely copies were")} left out. A copy is confirmed by its file, and theirs are gone, changed, too large or were uploaded.`),
  ];
}

function showProgress(head, { stage, done, total }) {
  head.querySelector(".working span").textContent = `${stage}: ${number(done)} of ${number(total)}`;
  Object.assign(head.querySelector("progress"), { max: total || 1, value: done });
}

function spares(scan) {
  const all = { start: 0, count: scan.found };
  const effect = server.write ? "Removing takes them out of the index only." : "To remove them from the index, serve with --write.";
  return html("section", { id: "spares", class: "panel row", tabindex: -1, "aria-label": "Spare files" },
    html("div", { class: "grow" },
      html("h2", {}, `${counted(scan.spares, "spare file")}, ${bytes(scan.spare_bytes)}`),
      html("p", { class: "hint" }, html("b", {}, "No file is ever deleted. "), effect)),
    button("Download the list", () => downloadSpares(scan, all)),
    server.write && button("Remove all spares from the index", () => removeSpares(scan, all), { class: "primary" }));
}

function pager(start, found) {
  if (!start && found <= PAGE) return null;
  const page = (text, groups) => linkButton(text, link({ groups }));
  return html("nav", { class: "pager", "aria-label": "Pages" },
    start > PAGE && page("First", 0),
    start > 0 && page("← Previous", Math.max(start - PAGE, 0)),
    found > start && html("span", { class: "hint" }, `${number(start + 1)}–${number(Math.min(start + PAGE, found))} of ${number(found)}`),
    found > start + PAGE && page("Next →", start + PAGE));
}
