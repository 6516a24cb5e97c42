// Calls to the server.

export class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const NO_PIXELS = 409;

// A token kept here, unlike a cookie, is never sent to another port of the same host.
export const token = {
  get: () => sessionStorage.getItem("token"),
  set: (value) => sessionStorage.setItem("token", value),
};

// encodeURIComponent, extended to the lone surrogates of file names that are not UTF-8 (WTF-8).
function encode(text) {
  const hex = (byte) => `%${byte.toString(16)}`;
  return Array.from(text, (character) => {
    const code = character.codePointAt(0);
    if (code < 0xd800 || code > 0xdfff) return encodeURIComponent(character);
    return hex(0xed) + hex(0x80 | ((code >> 6) & 0x3f)) + hex(0x80 | (code & 0x3f));
  }).join("");
}

// Text goes in the query string, because a form would rewrite its line breaks.
export async function call(method, path, parameters, signal) {
  const query = [];
  let body;
  for (const [name, value] of Object.entries(parameters)) {
    if (value instanceof Blob) (body ??= new FormData()).append(name, value, "query");
    else if (value !== undefined) query.push(`${name}=${encode(String(value))}`);
  }
  const headers = token.get() ? { Authorization: `Bearer ${token.get()}` } : {};
  const response = await fetch(`${path}?${query.join("&")}`, { method, body, headers, signal })
    .catch(() => {
      signal?.throwIfAborted();
      throw new ApiError(0, "the server cannot be reached");
    });
  if (response.status === 401) dispatchEvent(new Event("tokenneeded"));
  const isJson = response.status !== 204 && response.headers.get("Content-Type") === "application/json";
  const answer = await (isJson ? response.json() : response.blob());
  signal?.throwIfAborted();
  if (response.ok) return answer;
  throw new ApiError(response.status, answer.error ?? `the server answered ${response.status}`);
}
