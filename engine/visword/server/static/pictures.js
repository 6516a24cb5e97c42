// Pictures as SVG in their own full-size pixels, so that the server's coordinates apply as they are.

import { call } from "./api.js";
import { html, svg, toast } from "./dom.js";
import { refresh } from "./place.js";
import { plain, sentence, shortName } from "./words.js";

export const LARGE = 1200;
const SMALL = 400;

// The URL lasts until `signal` aborts.
export function urlOf(blob, signal) {
  signal.throwIfAborted();
  const url = URL.createObjectURL(blob);
  signal.addEventListener("abort", () => URL.revokeObjectURL(url));
  return url;
}

export const thumbnail = (key, side, signal) => call("GET", "thumbnail", { key, side }, signal);

// What is drawn in the inner element is cut off at the picture's edge.
export function picture([width, height], url, ...overlays) {
  const content = url
    ? svg("image", { href: url, width, height, preserveAspectRatio: "none" })
    : svg("rect", { width, height, class: "blank" });
  return svg("svg", { viewBox: `0 0 ${width} ${height}`, class: "picture" },
    svg("svg", { width, height }, content, overlays));
}

const shapeOf = (corners) => `M${corners.join("L")}Z`;

export const edge = (corners) => svg("path", { class: "edge", d: shapeOf(corners) });

// A quadrilateral, with everything outside it shaded.
export function outline(corners, [width, height]) {
  if (!corners) return svg("g");
  return svg("g", { class: "outline" },
    svg("path", { class: "shade", d: `M0,0H${width}V${height}H0Z${shapeOf(corners)}` }),
    edge(corners));
}

export const cornersOf = ([x, y, width, height]) =>
  [[x, y], [x + width, y], [x + width, y + height], [x, y + height]];

export function changeBoxes(boxes) {
  const d = (boxes || []).map((box) => shapeOf(cornersOf(box))).join("");
  return d && svg("g", { class: "changes" }, svg("path", { class: "rim", d }), svg("path", { d }));
}

// A stored image that loads once it is nearly in view, unless it is known to be `missing`.
function frame(image, signal) {
  const element = html("div", { class: "frame" }, image.missing && html("span", { class: "missing" }, image.missing));
  if (image.missing) return element;
  const observer = new IntersectionObserver(async (entries) => {
    if (!entries.some((entry) => entry.isIntersecting)) return;
    observer.disconnect();
    try {
      const url = urlOf(await thumbnail(image.key, SMALL, signal), signal);
      element.append(picture(image.size, url, outline(image.outline, image.size), changeBoxes(image.changes)));
    } catch (error) {
      if (signal.aborted) return;
      if (error.mayPass) toast(`Some pictures did not load. ${sentence(error.message)}`, refresh);
      element.append(html("span", { class: "missing" }, html("b", {}, "No preview"), sentence(error.message)));
    }
  }, { rootMargin: "300px" });
  observer.observe(element);
  signal.addEventListener("abort", () => observer.disconnect());
  return element;
}

export const card = (tag, attributes, image, signal, ...facts) =>
  html(tag, { class: "card", title: plain(image.key), ...attributes },
    frame(image, signal),
    html("span", { class: "name" }, shortName(image)),
    facts.some(Boolean) && html("span", { class: "facts" }, facts));
