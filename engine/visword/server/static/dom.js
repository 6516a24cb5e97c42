// Building elements. Strings only ever become text nodes and attribute values, never markup.

export const byId = (id) => document.getElementById(id);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element[name] = value;
    else element.setAttribute(name, value);
  }
  element.append(...children.flat().filter(Boolean));
  return element;
}

export const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// Spells out what is invisible or would reorder the line, as the command line does.
export function plain(text) {
  return text.replace(/[\p{Cc}\p{Cs}\u2028-\u202e\u2066-\u2069]/gu, (character) => {
    let code = character.charCodeAt(0);
    if (code >= 0xdc80 && code <= 0xdcff) code -= 0xdc00;
    return code < 256 ? `\\x${code.toString(16).padStart(2, "0")}` : `\\u${code.toString(16)}`;
  });
}

// A file is known by its name. A key of the user's own is shown whole.
export const shortName = ({ key, source }) =>
  plain(key === source ? key.split("::")[0].split(/[/\\]/).at(-1) : key);

export const counted = (count, one, many = `${one}s`) =>
  `${count.toLocaleString("en")} ${count === 1 ? one : many}`;

export const sentence = (text) => `${text[0].toUpperCase()}${plain(text.slice(1))}.`;

export const notice = (title, text, ...actions) =>
  html("div", { class: "notice" }, html("h2", {}, title), html("p", {}, text), actions);

export function failure(title, error, retry) {
  const mayPass = !(error.status >= 400 && error.status < 500);
  const button = mayPass && retry && html("button", { onclick: retry }, "Try again");
  const element = notice(title, sentence(error.message), button);
  element.classList.add("failure");
  element.setAttribute("role", "alert");
  return element;
}

export const placeholders = (count) =>
  html("div", { class: "grid loading", "aria-hidden": true },
    Array.from({ length: count }, () => html("div", { class: "card" }, html("div", { class: "frame" }))));

let toastTimer;

export function toast(text) {
  const element = byId("toast");
  Object.assign(element, { textContent: text, hidden: false });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (element.hidden = true), 6000);
}
