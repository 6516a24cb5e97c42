"""Catalogues in CSV or JSON Lines, and lists of paths."""

import io
import json
import math
import os
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from itertools import batched
from pathlib import Path
from typing import Any, BinaryIO

from visword.sources import listing
from visword.sources.credentials import without_secrets
from visword.sources.files import describe
from visword.sources.names import ImageFile, PathInput, Skipped, is_url
from visword.sources.remote import beside
from visword.sources.tables import TextFile, column_name, csv_rows, is_utf8, problem, read_csv

__all__ = ["read_csv", "read_manifest", "read_path_list"]

_Item = tuple[str, str, dict[str, Any] | None]  # source, key, metadata

_LOOKUPS_AT_ONCE = 16
_NAME_THE_COLUMN = "name the column of paths with --path-column, or path_column= in Python"


@dataclass(frozen=True)
class _Columns:
    """In lower case."""

    path: str
    chosen_key: str | None

    @property
    def key(self) -> str:
        return self.chosen_key or "key"


def read_manifest(
    path: PathInput, *, path_column: str = "path", key_column: str | None = None
) -> Iterator[ImageFile | Skipped]:
    """The files of a catalogue, in its order. The call itself raises any ManifestError.

    Keys come from the column "key" if there is one, unless `key_column` names another.
    """
    text = TextFile(path)
    origin = os.fspath(path) if is_url(path) else str(Path(path).absolute())
    columns = _Columns(path_column.strip().lower(), key_column and key_column.strip().lower())
    first_lines: dict[str, int] = {}
    items: list[_Item] = []
    for line, (typed, key, metadata) in _rows(text, columns):
        source = typed and source_named(origin, typed)
        key = key or without_secrets(source)
        first = first_lines.setdefault(key, line)
        if first != line:
            what = f"the key {key!r} is already on line {first}"
            raise problem(text.name, line, f"{what}; delete one row, or give each a key of its own")
        items.append((source, key, metadata or None))
    return _files(iter(items))


def read_path_list(stream: BinaryIO) -> Iterator[str]:
    """The paths or URLs of a stream that has one a line, as they arrive."""
    lines = io.TextIOWrapper(stream, "utf-8-sig", "surrogateescape")
    try:
        for number, line in enumerate(lines, 1):
            typed = line.removesuffix("\n")
            if "\0" in typed:
                what = "a NUL byte, as in UTF-16 or find -print0; give one path a line, in UTF-8"
                raise problem("the list of paths", number, what)
            if os.path.lexists(typed):  # a real name may have any bytes, spaces or quotes
                yield typed
            elif not is_utf8(typed):
                what = "this is not UTF-8 text, and names no file; save the list as UTF-8"
                raise problem("the list of paths", number, what)
            elif path := _unquoted(typed.strip()):
                yield path
    finally:
        if not stream.closed:
            lines.detach()  # the stream is the caller's to close


def source_named(origin: str, typed: str) -> str:
    """The file meant: a catalogue from Windows has backslashes, and macOS splits its accents."""
    source = beside(origin, typed)
    if is_url(source) or (typed.isascii() and "\\" not in typed) or os.path.lexists(source):
        return source
    slashed = typed.replace("\\", "/")
    forms = (unicodedata.normalize("NFC", slashed), unicodedata.normalize("NFD", slashed))
    return next(filter(os.path.lexists, (beside(origin, form) for form in forms)), source)


def _unquoted(cell: str) -> str:
    """Spreadsheets and Windows' "Copy as path" put paths in quotation marks."""
    quoted = len(cell) > 1 and cell[0] == cell[-1] == '"'
    return cell[1:-1].replace('""', '"') if quoted else cell


def _rows(text: TextFile, columns: _Columns) -> Iterator[tuple[int, _Item]]:
    start = next(filter(None, map(str.strip, text.lines())), "")
    if text.name.lower().endswith((".jsonl", ".ndjson", ".json")) or start.startswith("{"):
        lines = ((number, line) for number, line in enumerate(text.lines(), 1) if line.strip())
        return _converted(text, lines, partial(_json_item, columns))
    if start.lstrip('"').startswith(listing.MARK):
        return _converted(text, csv_rows(text, ["key"], ["path"]), _listed_item)
    required = [columns.path, *filter(None, [columns.chosen_key])]
    rows = csv_rows(text, required, [columns.key], advice=_NAME_THE_COLUMN)
    return _converted(text, rows, partial(_item, columns))


def _converted[Row](
    text: TextFile, rows: Iterable[tuple[int, Row]], convert: Callable[[Row], _Item | None]
) -> Iterator[tuple[int, _Item]]:
    for number, row in rows:
        try:
            item = convert(row)
        except json.JSONDecodeError as error:
            rule = (
                "each line must be one JSON object"
                if isinstance(row, str)
                else "put an apostrophe before a cell that is text"
            )
            what = f"{error.msg} at column {error.colno}; {rule}"
            raise problem(text.name, number, what) from error
        except (ValueError, RecursionError) as error:
            raise problem(text.name, number, str(error)) from error
        if item:
            yield number, item


def _item(columns: _Columns, row: dict[str, Any]) -> _Item:
    metadata = {name: row[name] for name in row if name not in (columns.path, columns.key)}
    return row[columns.path], row.get(columns.key) or "", metadata


def _listed_item(row: dict[str, str]) -> _Item:
    """A row that `visword list --csv` wrote."""
    del row[listing.MARK]
    path, key = (listing.text_of(row.pop(name, "")) for name in ("path", "key"))
    cells = ((name, cell) for name, cell in row.items() if cell)
    return path, key, {listing.text_of(n): listing.value_of(c, _JSON.decode) for n, c in cells}


def _json_item(columns: _Columns, line: str) -> _Item | None:
    fields = _JSON.decode(line.rstrip())
    if not isinstance(fields, dict):
        raise ValueError("each line must be one JSON object")
    known = {columns.path, columns.key}
    row = _unique([(column_name(name, known), value) for name, value in fields.items()])
    if columns.path not in row and row.keys() >= {"key", "source", "metadata"}:
        return _entry_item(row)
    if not (isinstance(row.get(columns.path), str) and row[columns.path]):
        raise ValueError(f'"{columns.path}" must be given, as a string; or {_NAME_THE_COLUMN}')
    if type(row.get(columns.key)) is int:
        row[columns.key] = str(row[columns.key])
    if not isinstance(row.get(columns.key), str if columns.chosen_key else str | None):
        raise ValueError(f'"{columns.key}" must be a string or a whole number')
    return _item(columns, row)


def _entry_item(entry: dict[str, Any]) -> _Item | None:
    """A line that `visword list --json` wrote. A file's first picture stands for all of them."""
    match entry:
        case {"parent": str()}:
            return None
        case {"source": str() | None as source, "key": str(key), "metadata": dict(metadata)}:
            return source or "", key, metadata
    raise ValueError('"key" and "source" must be strings, and "metadata" an object')


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name, value in pairs:
        if name in fields:
            raise ValueError(f"two fields are named {name!r}; rename one")
        fields[name] = value
    return fields


def _finite(typed: str) -> float:
    if not math.isfinite(number := float(typed)):
        raise ValueError(f"{typed} is not a JSON number; write null")
    return number


_JSON = json.JSONDecoder(object_pairs_hook=_unique, parse_float=_finite, parse_constant=_finite)


def _files(items: Iterator[_Item]) -> Iterator[ImageFile | Skipped]:
    for batch in batched(items, 16 * _LOOKUPS_AT_ONCE, strict=False):
        if any(is_url(source) for source, _, _ in batch):  # each is a round trip
            with ThreadPoolExecutor(_LOOKUPS_AT_ONCE) as pool:
                found = list(pool.map(_file, batch))
            yield from found
        else:
            yield from map(_file, batch)


def _file(item: _Item) -> ImageFile | Skipped:
    source, key, metadata = item
    if not source:
        return Skipped(key, "it was put as pixels or features, and has no file to read")
    found = describe(source)
    if isinstance(found, Skipped):
        return Skipped(key, found.reason if key == found.key else f"{found.key}: {found.reason}")
    return replace(found, key=key, metadata=metadata)
