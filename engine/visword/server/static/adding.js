// Uploads into the collection, with their progress and each failure's reason.

import { call, contentOf } from "./api.js";
import { byId, html } from "./dom.js";
import { here, refresh } from "./place.js";
import { counted, number, plain, sentence } from "./words.js";

const AT_ONCE = 2;

let job; // it grows if more files come while it runs

// Each file is { key, open }, and open() gives its File.
export async function add(files) {
  if (job?.isRunning) {
    job.waiting = job.waiting.concat(files);
    job.total += files.length;
    return show();
  }
  job = { waiting: [...files], sending: new Map(), total: files.length, added: 0, failed: [], isRunning: true };
  byId("adding-failures").replaceChildren();
  show();
  byId("adding").scrollIntoView({ block: "nearest" });
  await Promise.all(Array.from({ length: AT_ONCE }, sendWaiting));
  job.isRunning = false;
  show();
  if (here().open === undefined) refresh();
}

async function sendWaiting() {
  for (let file; (file = job.waiting.shift());) {
    // Two files of one name take turns, so that the second is refused and replaces nothing.
    const sent = Promise.resolve(job.sending.get(file.key)).then(() => send(file));
    job.sending.set(file.key, sent);
    await sent;
    show();
  }
}

async function send(file) {
  try {
    await call("PUT", "image", { key: file.key, replace: false, image: await contentOf(await file.open()) });
    job.added += 1;
  } catch (error) {
    job.failed.push({ file, mayPass: error.mayPass });
    byId("adding-failures").append(html("li", {}, html("b", {}, plain(file.key)), " ", sentence(error.message)));
  }
}

function show() {
  const { total, added, failed, isRunning } = job;
  const outcome = `${isRunning ? "Adding:" : "Added"} ${number(added)} of ${counted(total, "file")}`;
  byId("adding").hidden = false;
  byId("adding-status").textContent = outcome + (failed.length ? `, ${number(failed.length)} failed` : "");
  Object.assign(byId("adding-progress"), { max: total || 1, value: added + failed.length, hidden: !isRunning });
  byId("adding-end").textContent = isRunning ? "Stop" : "Close";
  byId("adding-retry").hidden = isRunning || !failed.some(({ mayPass }) => mayPass);
}

byId("adding-end").onclick = () => {
  job.waiting = [];
  byId("adding").hidden = !job.isRunning;
};
byId("adding-retry").onclick = () => add(job.failed.map(({ file }) => file));
addEventListener("beforeunload", (event) => job?.isRunning && event.preventDefault());
