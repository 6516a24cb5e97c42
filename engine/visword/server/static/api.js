// Calls to the server.

export class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }

  get mayPass() {
    return this.status < 400 || this.status === 408 || this.status >= 500;
  }
}

export const NO_PIXELS = 409;
const IN_BODY = ["set", "unset"]; // too long for a URL
const FROM_A_PROXY = {
  413: "the upload is too large for the proxy in front of the server",
  502: "the server cannot be reached",
  504: "the server took longer than the proxy in front of it waits",
};

// What /info last said.
export const server = {};

export async function learnAboutServer(signal) {
  Object.assign(server, await call("GET", "info", {}, signal));
}

// A token kept here, unlike a cookie, is never sent to another port of the same host.
export const token = {
  get: () => sessionStorage.getItem("token"),
  set: (value) => sessionStorage.setItem("token", value),
};

// A file's bytes as they are now. Sending a file that has since changed would look like a lost
// connection, and so would one that the server cuts off for its size.
export async function contentOf(file) {
  if (file.size > server.upload_bytes) {
    throw new ApiError(413, `the upload is too large: the limit is ${server.upload_bytes.toLocaleString("en")} bytes`);
  }
  try {
    return new Blob([await file.arrayBuffer()]);
  } catch {
    throw new ApiError(400, "it cannot be read: it is a folder, or it was moved or changed");
  }
}

// encodeURIComponent, extended to the lone surrogates of file names that are not UTF-8 (WTF-8).
function encode(text) {
  const hex = (byte) => `%${byte.toString(16)}`;
  return Array.from(text, (character) => {
    const code = character.codePointAt(0);
    if (code < 0xd800 || code > 0xdfff) return encodeURIComponent(character);
    return hex(0xed) + hex(0x80 | ((code >> 6) & 0x3f)) + hex(0x80 | (code & 0x3f));
  }).join("");
}

// Long whole numbers, such as ids, keep their digits.
export const parse = (text) =>
  JSON.parse(text, (_, value, context) =>
    Number.isInteger(value) && !Number.isSafeInteger(value) ? (JSON.rawJSON?.(context.source) ?? value) : value);

// Text goes in the query string, because a form would rewrite its line breaks.
export async function call(method, path, parameters, signal) {
  const query = [];
  let body;
  for (const [name, value] of Object.entries(parameters)) {
    if (value instanceof Blob || IN_BODY.includes(name)) (body ??= new FormData()).append(name, value);
    else if (value !== undefined) query.push(`${name}=${encode(String(value))}`);
  }
  const headers = token.get() ? { Authorization: `Bearer ${token.get()}` } : {};
  let response, answer;
  try {
    response = await fetch(`${path}?${query.join("&")}`, { method, body, headers, signal });
    const isJson = response.status !== 204 && response.headers.get("Content-Type") === "application/json";
    answer = isJson ? parse(await response.text()) : await response.blob();
  } catch {
    signal?.throwIfAborted();
    const isUp = await fetch("health", { signal }).then(({ ok }) => ok, () => false);
    throw new ApiError(0, isUp ? "the server is running, but the connection broke off" : "the server cannot be reached");
  }
  if (response.status === 401) dispatchEvent(new Event("tokenneeded"));
  signal?.throwIfAborted();
  if (response.ok) return answer;
  const { status } = response;
  throw new ApiError(status, answer.error ?? FROM_A_PROXY[status] ?? `the server answered ${status}`);
}
