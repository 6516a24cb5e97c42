// Groups of copies, shown as the server's scan finds them.

import { call } from "./api.js";
import { byId, counted, failure, html, notice, plain, sentence, toast } from "./dom.js";
import { card } from "./pictures.js";
import { go, link } from "./place.js";

const PAGE = 20;
const POLL = 700; // milliseconds

export async function duplicates({ groups: start }, info, signal, reload) {
  const [list, footer] = [html("div"), html("div")];
  let shown = 0;

  const scan = (label, attributes) => html("button", {
    ...attributes,
    onclick: () => call("POST", "duplicates", {}, signal).then(
      () => (start ? go({ groups: 0 }) : reload()),
      (error) => toast(sentence(error.message))),
  }, label);

  // Asks only for the groups that the page lacks.
  async function update() {
    const range = { start: start + shown, limit: Math.max(PAGE - shown, 1) };
    const { state, error, found, groups } = await call("GET", "duplicates", range, signal);
    for (const group of groups.slice(0, PAGE - shown)) {
      shown += 1;
      if (group.images.length > 1) list.append(section(group, info.write, signal));
    }
    const isWaiting = state === "running" && found <= start + PAGE;
    const pager = html("nav", { class: "pager", "aria-label": "Pages" },
      start > 0 && html("a", { class: "button", href: link({ groups: Math.max(start - PAGE, 0) }) }, "← Previous"),
      found > start + PAGE && html("a", { class: "button", href: link({ groups: start + PAGE }) }, "Next →"),
      state !== "running" && found > 0 && scan("Scan again"));
    if (state === "idle") {
      const text = `A scan compares each of the ${counted(info.images, "image")} with the rest. Groups appear as they are found.`;
      footer.replaceChildren(notice("Find copies of the same photograph", text, scan("Start the scan", { class: "primary" })));
    } else if (state === "failed") {
      footer.replaceChildren(failure("The scan failed", new Error(error)), html("div", { class: "pager" }, scan("Scan again")));
    } else if (state === "done" && !found) {
      footer.replaceChildren(notice("No duplicates", "No image is a copy of another.", scan("Scan again")));
    } else if (isWaiting) {
      footer.replaceChildren(html("p", { class: "working" }, "Scanning. You can search meanwhile and come back."));
    } else footer.replaceChildren(pager);
    if (isWaiting) setTimeout(poll, POLL);
    return state === "idle" ? "" : counted(found, "group") + (state === "done" ? "" : " so far");
  }

  const poll = () => update().then(
    (status) => (byId("status").textContent = status),
    (error) => footer.replaceChildren(failure("The scan cannot be followed", error, reload)));

  return { status: await update(), content: [list, footer] };
}

function section({ keys, images }, canRemove, signal) {
  const pixels = ({ size }) => size[0] * size[1];
  const sorted = images.toSorted((a, b) => pixels(b) - pixels(a));
  const items = sorted.map((image, position) => {
    const item = html("div", { class: "member" },
      card("a", { href: link({ key: image.key }) }, image, signal,
        position === 0 && pixels(image) > pixels(sorted[1]) && html("span", { class: "badge quiet" }, "Largest"),
        html("span", {}, image.size.join(" × ")),
        image.file_bytes && html("span", {}, `${Math.ceil(image.file_bytes / 1000).toLocaleString("en")} kB`)),
      image.key === image.source && html("span", { class: "path" }, plain(image.key)));
    if (canRemove) item.append(html("button", { onclick: () => remove(image.key, item) }, "Remove from index"));
    return item;
  });
  const part = images.length < keys.length ? `, ${images.length} shown` : "";
  return html("section", { class: "group" },
    html("h2", {}, counted(keys.length, "copy", "copies") + part),
    html("div", { class: "grid" }, items));
}

async function remove(key, item) {
  if (!confirm(`Remove ${plain(key)} from the index? No file is deleted.`)) return;
  try {
    await call("DELETE", "image", { key });
    item.classList.add("removed");
    Object.assign(item.lastChild, { textContent: "Removed", disabled: true });
  } catch (error) {
    toast(sentence(error.message));
  }
}
