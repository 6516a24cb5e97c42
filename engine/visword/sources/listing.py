"""Entries as a CSV file that a spreadsheet shows as it is, and that reads back as a manifest.

Its first column numbers the rows, and says by its name that cells are written as `cell_of` does.
"""

import csv
import json
import re
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, TextIO

if TYPE_CHECKING:
    from visword_storage.catalogue.entries import Entry

MARK = "visword row"
_OWN_COLUMNS = (MARK, "key", "path")
# What a spreadsheet would take for a formula, number, date or truth value, or `value_of` for JSON.
_NOT_TEXT = re.compile(r"""[-=+@'"\[{.(\d$€£#＝＋－＠]|(true|false|null)$|\w{3,9}[- ]?\d+$""", re.I)  # noqa: RUF001
_JSON = re.compile(r"""["\[{]|(true|false|null|-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?)$""", re.ASCII)


def write_csv(entries: Callable[[], Iterable[Entry]], stream: TextIO) -> None:
    """One row for each file. `entries` is called twice, first to learn the columns."""
    names = sorted({name for entry in entries() for name in entry.metadata})
    writer = csv.writer(stream)
    writer.writerow([*_OWN_COLUMNS, *map(_heading, names)])
    files = (entry for entry in entries() if not entry.parent)
    for number, entry in enumerate(files, 1):
        path = cell_of(entry.source) if entry.source else ""
        values = (cell_of(entry.metadata[name]) if name in entry.metadata else "" for name in names)
        writer.writerow([number, cell_of(entry.key), path, *values])


def cell_of(value: object) -> str:
    """Text as it is, or after an apostrophe if it looks like something else. The rest as JSON."""
    if not isinstance(value, str):
        return json.dumps(value)
    if not value or value != value.strip() or not value.isprintable():
        return json.dumps(value)
    return "'" + value if _NOT_TEXT.match(value) else value


def value_of(cell: str, read_json: Callable[[str], Any]) -> Any:
    return read_json(cell) if _JSON.match(cell) else cell.removeprefix("'")


def text_of(cell: str) -> str:
    """A key, path or name. A spreadsheet may have saved it again without its apostrophe."""
    return json.loads(cell) if cell.startswith('"') else cell.removeprefix("'")


def _heading(name: str) -> str:
    return "'" + name if name.lower() in _OWN_COLUMNS else cell_of(name)
