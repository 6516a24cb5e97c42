// The query's picture, with its matches outlined, and a box that mouse, finger or keyboard can set.
// A box is x, y, width and height as shares of the picture.

import { byId, html, setChildren, svg } from "./dom.js";
import { cornersOf, edge, outline, picture } from "./pictures.js";
import { change } from "./place.js";

const STEP = 0.025;
const FIRST_BOX = [0.25, 0.25, 0.5, 0.5];
const LEAST_DRAG = 12; // screen pixels; less is a click
const KEY_PAUSE = 400; // milliseconds without a key before the search runs
const SAME_SPOT = 0.12; // share of the picture within which outlines share a label
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const HINTS = {
  mouse: "Drag a box on the picture to search for a detail.",
  box: "Drag the box to move it, or a corner to resize it.",
  keys: "Arrow keys move the box, Shift and arrows resize it, and Escape removes it.",
};

const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
const moved = ([x, y, w, h], dx, dy) => [clamp(x + dx, 0, 1 - w), clamp(y + dy, 0, 1 - h), w, h];
const resized = ([x, y, w, h], dx, dy) => [x, y, clamp(w + dx, STEP, 1 - x), clamp(h + dy, STEP, 1 - y)];
const spanned = ([x, y], [u, v]) => [Math.min(x, u), Math.min(y, v), Math.abs(x - u), Math.abs(y - v)];
const percent = (share) => `${100 * share}%`;
const commit = (box) => change({ region: box?.map((share) => Math.floor(share * 1e4) / 1e4), k: undefined });

export const boxCorners = (box, size) => box && cornersOf(box.map((share, axis) => share * size[axis % 2]));

export class Selector {
  #shade = svg("g", { class: "selection" });
  #outlines = svg("g", { class: "found" });
  #labels = html("div", { "aria-hidden": true });
  #handles = Array.from({ length: 4 }, () => html("span", { class: "handle" }));
  #frame = html("div", { class: "box" }, this.#handles);
  #box;
  #timer;

  constructor(query, signal) {
    this.size = query.size;
    this.element = html("div", { class: "selector", tabindex: 0, role: "application", "aria-label": `The query. ${HINTS.keys}` },
      picture(query.size, query.url, this.#shade, this.#outlines), this.#labels, this.#frame);
    this.element.style.setProperty("--aspect", query.size[0] / query.size[1]);
    byId("query-picture").replaceChildren(query.url ? this.element : html("p", { class: "missing" }, query.caveat));
    byId("query-name").textContent = query.name;
    byId("select").disabled = byId("mirror").disabled = byId("closer").disabled = !query.url;
    for (const [id, box] of [["select", FIRST_BOX], ["whole", undefined]]) {
      byId(id).onclick = () => {
        this.element.focus();
        commit(box);
      };
    }
    this.element.onpointerdown = (event) => this.#drag(event);
    this.element.onkeydown = (event) => this.#press(event);
    this.element.onfocus = this.element.onblur = () => this.#explain();
    signal.addEventListener("abort", () => clearTimeout(this.#timer));
  }

  show(box) {
    this.#box = box;
    this.#shade.replaceChildren(outline(boxCorners(box, this.size), this.size));
    this.#frame.hidden = !box;
    const [left, top, width, height] = box?.map(percent) ?? [];
    Object.assign(this.#frame.style, { left, top, width, height });
    this.#explain();
  }

  // Outlines the matches, numbered from 1 if there are several.
  mark(outlines) {
    setChildren(this.#outlines, outlines.map(edge));
    const spots = [];
    for (const [position, corners] of outlines.entries()) {
      const shares = corners.map((corner) => corner.map((value, axis) => clamp(value / this.size[axis], 0, 1)));
      const [x, y] = shares.reduce((best, corner) => (corner[0] + corner[1] < best[0] + best[1] ? corner : best));
      const near = spots.find((spot) => Math.hypot(spot.x - x, spot.y - y) < SAME_SPOT);
      if (near) near.numbers.push(position + 1);
      else spots.push({ x, y, numbers: [position + 1] });
    }
    setChildren(this.#labels, outlines.length > 1 && spots.map(({ x, y, numbers }) => {
      const text = numbers.length > 4 ? `${numbers[0]} and ${numbers.length - 1} more` : numbers.join(", ");
      const label = html("b", { class: "number" }, text);
      Object.assign(label.style, { left: percent(x), top: percent(y), translate: `${percent(-x)} ${percent(-y)}` });
      return label;
    }));
  }

  // Brings out one match's outline, or none.
  single(position) {
    [...this.#outlines.children].forEach((each, at) => each.classList.toggle("single", at === position));
  }

  #explain() {
    const pointing = this.#box ? HINTS.box : matchMedia("(pointer: fine)").matches ? HINTS.mouse : "";
    const hint = this.element.matches(":focus-visible") ? HINTS.keys : pointing;
    byId("query-hint").textContent = this.element.isConnected ? hint : "";
  }

  #shares({ clientX, clientY }) {
    const { x, y, width, height } = this.element.getBoundingClientRect();
    return [clamp((clientX - x) / width, 0, 1), clamp((clientY - y) / height, 0, 1)];
  }

  #drag(down) {
    const { element } = this;
    const [start, old] = [this.#shares(down), this.#box];
    const corner = this.#handles.indexOf(down.target);
    const isMoving = down.target === this.#frame;
    const isScrolling = down.pointerType === "touch" && corner < 0 && !isMoving;
    if (down.button !== 0 || !down.isPrimary || isScrolling) return;
    const anchor = corner < 0 ? start : cornersOf(old)[(corner + 2) % 4];
    element.setPointerCapture(down.pointerId);
    element.onpointermove = (event) => {
      const now = this.#shares(event);
      this.show(isMoving ? moved(old, now[0] - start[0], now[1] - start[1]) : spanned(anchor, now));
    };
    element.onpointerup = element.onpointercancel = (event) => {
      element.onpointermove = element.onpointerup = element.onpointercancel = null;
      const isBox = Math.min(this.#frame.offsetWidth, this.#frame.offsetHeight) >= LEAST_DRAG;
      if (event.type === "pointerup" && (isMoving || isBox)) commit(this.#box);
      else this.show(old);
    };
  }

  #press(event) {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    if (event.key === "Escape") this.show(undefined);
    else if (event.key in ARROWS) {
      const [dx, dy] = ARROWS[event.key].map((sign) => sign * STEP);
      this.show((event.shiftKey ? resized : moved)(this.#box ?? FIRST_BOX, dx, dy));
    } else return;
    event.preventDefault();
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => commit(this.#box), KEY_PAUSE);
  }
}
