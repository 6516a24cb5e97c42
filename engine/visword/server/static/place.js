// Where the user is, kept in the URL's fragment so that Back, reload and links work.
//
// A place may have: key or upload (the query), region (as shares of the picture), mirror, detail, k,
// group, prefix, conditions ([field, operator, value] each), name and after (a page of the
// collection), groups (a page of duplicates) and open (the key that the dialog shows).
// Values are JSON, which can spell any key.

export function here() {
  try {
    const pairs = [...new URLSearchParams(location.hash.slice(1))];
    return Object.fromEntries(pairs.map(([name, value]) => [name, JSON.parse(value)]));
  } catch {
    return {};
  }
}

export function link(place) {
  const pairs = Object.entries(place).filter(([, value]) => value !== undefined);
  return `#${new URLSearchParams(pairs.map(([name, value]) => [name, JSON.stringify(value)]))}`;
}

export function go(place) {
  location.hash = link(place);
}

// Goes there, and Back does not return here.
export const moveOn = (place) => location.replace(link(place));

export const change = (changes) => go({ ...here(), ...changes });

// Draws the place again, since the collection has changed or the server is back.
export const refresh = () => dispatchEvent(new Event("refresh"));

// Another query or page under the same filter.
export function filtered(place = {}) {
  const { prefix, conditions } = here();
  return { ...place, prefix, conditions };
}
