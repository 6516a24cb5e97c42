// Building elements. Strings only ever become text nodes and attribute values, never markup.

import { sentence } from "./words.js";

export const byId = (id) => document.getElementById(id);

// Children that are false, null, undefined or empty are left out.
export const setChildren = (element, ...children) => element.replaceChildren(...children.flat().filter(Boolean));

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element[name] = value;
    else element.setAttribute(name, value);
  }
  setChildren(element, ...children);
  return element;
}

export const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const button = (text, onclick, attributes) => html("button", { type: "button", onclick, ...attributes }, text);

export const linkButton = (text, href, attributes) => html("a", { class: "button", href, ...attributes }, text);

export const checkbox = (text, attributes) =>
  html("label", { class: "check" }, html("input", { type: "checkbox", ...attributes }), text);

export const badge = (text, kind = "") => html("span", { class: `badge ${kind}` }, text);

export const warning = (text, ...actions) => html("div", { class: "warning", role: "alert" }, html("p", {}, text), actions);

export const notice = (title, text, ...actions) =>
  html("div", { class: "notice" }, html("h2", {}, title), html("p", {}, text), actions);

export function failure(title, error, retry) {
  const element = notice(title, sentence(error.message), error.mayPass && retry && button("Try again", retry));
  element.classList.add("failure");
  element.setAttribute("role", "alert");
  return element;
}

export const placeholders = (count) =>
  html("div", { class: "grid loading", "aria-hidden": true },
    Array.from({ length: count }, () => html("div", { class: "card" }, html("div", { class: "frame" }))));

// It stays until it is dismissed, or the view is drawn again.
export function toast(text, retry) {
  byId("toast").hidden = false;
  byId("toast-text").textContent = text;
  byId("toast-retry").hidden = !retry;
  byId("toast-retry").onclick = () => {
    hideToast();
    retry();
  };
}

export const hideToast = () => (byId("toast").hidden = true);

// Runs what a control asks for. If that fails, it says why and offers to try again.
export const attempt = (action) =>
  action().catch((error) => {
    if (error.name !== "AbortError") toast(sentence(error.message), error.mayPass && (() => attempt(action)));
  });

byId("toast-close").onclick = hideToast;
