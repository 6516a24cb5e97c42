// The query's picture, on which a box is drawn by mouse, finger or keyboard.
// A box is x, y, width and height as shares of the picture.

import { byId, html, svg } from "./dom.js";
import { cornersOf, outline, picture } from "./pictures.js";
import { change } from "./place.js";

const STEP = 0.025;
const LEAST_DRAG = 12; // screen pixels; less is a click
const KEY_PAUSE = 400; // milliseconds without a key before the search runs
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const HINTS = {
  pointer: "Drag a box on the picture to search for a detail.",
  keys: "Arrow keys move the box, Shift and arrows resize it, and Escape removes it.",
};

const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
const moved = ([x, y, w, h], dx, dy) => [clamp(x + dx, 0, 1 - w), clamp(y + dy, 0, 1 - h), w, h];
const resized = ([x, y, w, h], dx, dy) => [x, y, clamp(w + dx, STEP, 1 - x), clamp(h + dy, STEP, 1 - y)];
const spanned = ([x, y], [u, v]) => [Math.min(x, u), Math.min(y, v), Math.abs(x - u), Math.abs(y - v)];
const holds = ([x, y, w, h], [u, v]) => u > x && u < x + w && v > y && v < y + h;
const commit = (box) => change({ region: box?.map((share) => Math.floor(share * 1e4) / 1e4), k: undefined });

export const boxCorners = (box, size) => box && cornersOf(box.map((share, axis) => share * size[axis % 2]));

export class Selector {
  #drawn = svg("g", { class: "selection" });
  #hinted = svg("g");
  #box;
  #timer;

  constructor(query, signal) {
    this.size = query.size;
    this.element = picture(query.size, query.url, this.#drawn, this.#hinted);
    byId("query-picture").replaceChildren(query.url ? this.element : html("p", { class: "missing" }, query.caveat));
    byId("query-name").textContent = query.name;
    byId("query-hint").textContent = query.url ? HINTS.pointer : "";
    byId("select").disabled = byId("mirror").disabled = !query.url;
    byId("select").onclick = () => {
      this.element.focus();
      commit([0.25, 0.25, 0.5, 0.5]);
    };
    byId("whole").onclick = () => {
      this.element.focus();
      commit(undefined);
    };
    this.element.setAttribute("tabindex", 0);
    this.element.setAttribute("role", "application");
    this.element.setAttribute("aria-label", `The query. ${HINTS.keys}`);
    this.element.onpointerdown = (event) => this.#drag(event);
    this.element.onkeydown = (event) => this.#press(event);
    this.element.onfocus = this.element.onblur = () => {
      byId("query-hint").textContent = this.element.matches(":focus-visible") ? HINTS.keys : HINTS.pointer;
    };
    signal.addEventListener("abort", () => clearTimeout(this.#timer));
  }

  show(box) {
    this.#box = box;
    this.#drawn.replaceChildren(outline(boxCorners(box, this.size), this.size));
  }

  // Marks where a hit lies in the query.
  hint(corners) {
    this.#hinted.replaceChildren(outline(this.#box ? null : corners, this.size));
  }

  #shares({ clientX, clientY }) {
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(this.element.getScreenCTM().inverse());
    return [clamp(x / this.size[0], 0, 1), clamp(y / this.size[1], 0, 1)];
  }

  #drag(down) {
    if (down.button !== 0 || !down.isPrimary) return;
    const { element } = this;
    const [start, old] = [this.#shares(down), this.#box];
    const moving = old && holds(old, start);
    element.setPointerCapture(down.pointerId);
    element.onpointermove = (event) => {
      const now = this.#shares(event);
      this.show(moving ? moved(old, now[0] - start[0], now[1] - start[1]) : spanned(start, now));
    };
    element.onpointerup = element.onpointercancel = (event) => {
      element.onpointermove = element.onpointerup = element.onpointercancel = null;
      const zoom = element.getScreenCTM().a;
      const isBox = this.#box?.slice(2).every((share, axis) => share * this.size[axis] * zoom >= LEAST_DRAG);
      if (event.type === "pointerup" && (moving || isBox)) commit(this.#box);
      else this.show(old);
    };
  }

  #press(event) {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    if (event.key === "Escape") this.show(undefined);
    else if (event.key in ARROWS) {
      const [dx, dy] = ARROWS[event.key].map((sign) => sign * STEP);
      this.show((event.shiftKey ? resized : moved)(this.#box ?? [0.25, 0.25, 0.5, 0.5], dx, dy));
    } else return;
    event.preventDefault();
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => commit(this.#box), KEY_PAUSE);
  }
}
