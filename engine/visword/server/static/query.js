// The image that is searched with: an upload, or a stored image.
//
// A query has: name, size, url (of its picture, if it has one), caveat, entry (if it is stored), and
// ask(path, parameters, view, signal), which resolves to the answer and to `scale`, the factor from
// the pixels that were sent to the query's own.

import { ApiError, NO_PIXELS, call, contentOf } from "./api.js";
import { LARGE, thumbnail, urlOf } from "./pictures.js";
import { plain, sentence, shortName } from "./words.js";

const KEPT_UPLOADS = 20; // for the Back button
const uploads = new Map();

export function keep(file) {
  const id = Date.now();
  uploads.set(id, { file });
  if (uploads.size > KEPT_UPLOADS) uploads.delete(uploads.keys().next().value);
  return id;
}

export async function loadQuery({ key, upload }, signal) {
  if (key !== undefined) return stored(key, signal);
  const kept = uploads.get(upload);
  if (!kept) throw new ApiError(404, "a photo is not kept when the page reloads, so pick it again");
  const image = (kept.content ??= await contentOf(kept.file));
  // Browsers lack some formats, and turn others differently, so the server shows what it sees.
  const { size, url } = await call("POST", "preview", { image }, signal);
  const ask = async (path, parameters, view, signal) => ({
    answer: await call("POST", path, { ...parameters, ...inPixels(view, size), image }, signal),
    scale: 1,
  });
  return { name: plain(kept.file.name), size, url, ask };
}

async function measure(url) {
  const image = Object.assign(new Image(), { src: url });
  await image.decode();
  return [image.naturalWidth, image.naturalHeight];
}

function inPixels({ region, mirror }, size) {
  return { mirror, region: region?.map((share, axis) => (share * size[axis % 2]).toFixed(1)) };
}

async function stored(key, signal) {
  const entry = await call("GET", "image", { key }, signal);
  const query = { name: shortName(entry), size: entry.size, entry };
  let small;
  try {
    small = await thumbnail(key, LARGE, signal);
    query.url = urlOf(small, signal);
  } catch (error) {
    if (error.status !== NO_PIXELS) throw error;
    query.caveat = `No preview. ${sentence(error.message)}`;
  }
  query.ask = async (path, parameters, view, signal) => {
    try {
      const method = path === "search" ? "GET" : "POST";
      const answer = await call(method, path, { ...parameters, ...inPixels(view, entry.size), key }, signal);
      return { answer, scale: 1 };
    } catch (error) {
      if (error.status !== NO_PIXELS || !small) throw error;
      // An image that was put by upload has no file, and its thumbnail is all the pixels there are.
      const size = await measure(query.url);
      const answer = await call("POST", path, { ...parameters, ...inPixels(view, size), image: small }, signal);
      return { answer, scale: entry.size[0] / size[0], fromThumbnail: true };
    }
  };
  return query;
}
