"""Catalogues in CSV or JSON Lines, and lists of paths."""

import io
import json
import math
import os
import unicodedata
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import batched
from pathlib import Path
from typing import Any, BinaryIO

from visword.sources.credentials import without_secrets
from visword.sources.files import describe
from visword.sources.names import ImageFile, PathInput, Skipped, is_url
from visword.sources.remote import beside
from visword.sources.tables import TextFile, column_name, csv_rows, is_utf8, problem, read_csv

__all__ = ["read_csv", "read_manifest", "read_path_list"]

_Item = tuple[str, str, dict[str, Any] | None]  # source, key, metadata

_LOOKUPS_AT_ONCE = 16


def read_manifest(path: PathInput) -> Iterator[ImageFile | Skipped]:
    """The files of a catalogue, in its order. The call itself raises any ManifestError."""
    text = TextFile(path)
    origin = os.fspath(path) if is_url(path) else str(Path(path).absolute())
    first_lines: dict[str, int] = {}
    items: list[_Item] = []
    for line, row in _rows(text):
        source = _source(origin, row.pop("path"))
        key = row.pop("key", "") or without_secrets(source)
        first = first_lines.setdefault(key, line)
        if first != line:
            raise problem(text.name, line, f"the key {key!r} is already on line {first}")
        items.append((source, key, row or None))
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


def _source(origin: str, typed: str) -> str:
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


def _rows(text: TextFile) -> Iterator[tuple[int, dict[str, Any]]]:
    start = next(filter(None, map(str.strip, text.lines())), "")
    if text.name.lower().endswith((".jsonl", ".ndjson", ".json")) or start.startswith("{"):
        return _json_rows(text)
    return csv_rows(text, ["path"], ["key"])


def _json_rows(text: TextFile) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(text.lines(), 1):
        if line.strip():
            try:
                yield number, _json_row(line)
            except json.JSONDecodeError as error:
                what = f"{error.msg} at column {error.colno}; each line must be one JSON object"
                raise problem(text.name, number, what) from error
            except (ValueError, RecursionError) as error:
                raise problem(text.name, number, str(error)) from error


def _json_row(line: str) -> dict[str, Any]:
    fields = _JSON.decode(line.rstrip())
    if not isinstance(fields, dict):
        raise ValueError("each line must be one JSON object")
    row = _unique([(column_name(name, {"path", "key"}), value) for name, value in fields.items()])
    if not (isinstance(row.get("path"), str) and row["path"]):
        raise ValueError('"path" must be given, as a string')
    if type(row.get("key")) is int:
        row["key"] = str(row["key"])
    if not isinstance(row.get("key"), str | None):
        raise ValueError('"key" must be a string or a whole number')
    return row


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name, value in pairs:
        if name in fields:
            raise ValueError(f"two fields are named {name!r}")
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
    found = describe(source)
    if isinstance(found, Skipped):
        return Skipped(key, found.reason if key == found.key else f"{found.key}: {found.reason}")
    return replace(found, key=key, metadata=metadata)
