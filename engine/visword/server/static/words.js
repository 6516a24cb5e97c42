// Names, numbers and verdicts as the page spells them.

// Spells out what is invisible or would reorder the line, as the command line does.
export function plain(text) {
  return text.replace(/[\p{Cc}\p{Cs}\u2028-\u202e\u2066-\u2069]/gu, (character) => {
    let code = character.charCodeAt(0);
    if (code >= 0xdc80 && code <= 0xdcff) code -= 0xdc00;
    return code < 256 ? `\\x${code.toString(16).padStart(2, "0")}` : `\\u${code.toString(16)}`;
  });
}

const LAST_PART = /[^/\\]*$/;
const innermost = (source) => source.split("::")[0]; // a member is named zip://member::archive

// A file is known by its name. A key of the user's own is shown whole.
export function shortName({ key, source }) {
  const isFile = key === source || key.startsWith(`${source}#`);
  return plain(isFile ? innermost(source).match(LAST_PART)[0] : key);
}

export const folderOf = (source) => plain(source.split("::")[1] ?? source.replace(LAST_PART, ""));

export const number = (count) => count.toLocaleString("en");

export const counted = (count, one, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`;

export const sentence = (text) => `${text[0].toUpperCase()}${plain(text.slice(1))}.`;

export const valueText = (value) => (typeof value === "string" ? value : JSON.stringify(value));

export const pixels = (size) => size.join(" × ");

export function bytes(count) {
  const power = Math.min(Math.floor(Math.log10(count || 1) / 3), 4);
  const amount = (count / 1000 ** power).toLocaleString("en", { maximumSignificantDigits: 3 });
  return `${amount} ${["bytes", "kB", "MB", "GB", "TB"][power]}`;
}

// Where in its file a picture is, if the file has several.
export function whereInFile({ page, time }) {
  if (page) return `Page ${page}`;
  if (typeof time !== "number") return "";
  return `At ${new Date(1000 * time).toISOString().slice(11, 19).replace(/^00:0?/, "")}`;
}

export const skippedText = (skipped, what) =>
  `${counted(skipped.length, "picture")} ${what}, such as ${plain(skipped[0].key)}: ${plain(skipped[0].reason)}.`;
