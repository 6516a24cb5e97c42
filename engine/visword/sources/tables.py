"""UTF-8 text and CSV tables, as spreadsheets and editors save them."""

import csv
import io
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from visword.errors import ImageError, ManifestError
from visword.sources.credentials import text_without_secrets, without_secrets
from visword.sources.disk import cause
from visword.sources.files import read_file
from visword.sources.names import PathInput, is_url

type Row = tuple[int, dict[str, str]]  # the line where it starts, and its cells by column

_DELIMITERS = ",;\t"
_SHOWN_LETTERS = 200
_LONGEST_CELL = 8 << 20  # room for the largest metadata, escaped


def problem(name: str, line: int, what: str) -> ManifestError:
    return ManifestError(f"{name}, line {line}: {what}")


class TextFile:
    """A UTF-8 file or URL, read once so that every pass sees the same lines."""

    def __init__(self, path: PathInput) -> None:
        self.name = without_secrets(os.fspath(path))
        try:
            self._content = read_file(str(path)) if is_url(path) else Path(path).read_bytes()
        except (OSError, ValueError, ImageError) as error:
            raise ManifestError(f"cannot read {self.name}: {cause(error)}") from error
        for number, line in enumerate(self.lines(), 1):
            if not is_utf8(line):
                raise problem(self.name, number, "this is not UTF-8 text; save the file as UTF-8")
            if "\0" in line:
                raise problem(self.name, number, "a NUL byte; save the file as UTF-8 text")

    def lines(self) -> Iterator[str]:
        stream = io.BytesIO(self._content)
        return io.TextIOWrapper(stream, "utf-8-sig", "surrogateescape", newline="")


def is_utf8(line: str) -> bool:
    """Whether a line that was decoded with surrogateescape had no stray bytes."""
    try:
        line.encode()
    except UnicodeEncodeError:
        return False
    return True


def read_csv(path: PathInput, required: Sequence[str], optional: Sequence[str] = ()) -> list[Row]:
    """The rows of a CSV file, or ManifestError with the cause and the line.

    The columns named here, in lower case, match in any case, and a required one has no empty
    cell. Cells are text as typed, less the spaces around it.
    """
    return list(csv_rows(TextFile(path), required, optional))


def csv_rows(
    text: TextFile,
    required: Sequence[str],
    optional: Sequence[str],
    advice: str = "rename a column",
) -> Iterator[Row]:
    """As `read_csv`, lazily. `advice` says what to do about a column that is missing."""
    known = {*required, *optional}
    records = _records(text, _delimiter(text, required, advice))
    header_line, header = next(records)
    columns = [column_name(cell, known) for cell in header]
    if not set(required) <= set(columns):
        raise problem(text.name, header_line, "the header is one quoted cell; remove its quotes")
    for column in filter(None, columns):
        if columns.count(column) > 1:
            raise problem(text.name, header_line, f"two columns are named {column!r}; rename one")
    named = max(place for place, column in enumerate(columns, 1) if column)
    for line, cells in records:
        if len(cells) < named or any(cell.strip() for cell in cells[len(columns) :]):
            counts = f"{len(cells)} cells, but the header has {named}"
            raise problem(text.name, line, f"{counts}; fill each, and quote any with a separator")
        row = {}
        for place, (column, cell) in enumerate(zip(columns, cells, strict=False), 1):
            if column:
                row[column] = cell.strip()
            elif cell.strip():
                raise problem(
                    text.name,
                    line,
                    f"column {place} has a value, but no name; name it in the header",
                )
        for column in required:
            if not row[column]:
                raise problem(
                    text.name, line, f"the {column!r} cell is empty; fill it, or delete the row"
                )
        if all(row[column].lstrip("\ufeff").lower() == column for column in required):
            raise problem(text.name, line, "the header is repeated; delete this line")
        yield line, row


def column_name(typed: str, known: set[str]) -> str:
    name = typed.strip()
    return name.lower() if name.lower() in known else name


def _delimiter(text: TextFile, required: Sequence[str], advice: str) -> str:
    """The separator under which the first row has the required columns."""
    first, header = None, ""
    wanted = " and ".join(map(repr, required))
    for number, line in enumerate(text.lines(), 1):
        if not line.strip().strip(_DELIMITERS + '" ') or _is_separator_hint(number, line):
            continue
        first, header = first or number, header or line.strip()
        for delimiter in _DELIMITERS:
            cells = {cell.strip().strip('"').strip().lower() for cell in line.split(delimiter)}
            if not cells.issuperset(required):
                continue
            if number == first:
                return delimiter
            raise problem(text.name, first, f"text above the header on line {number}; delete it")
    if first is None:
        raise problem(text.name, 1, f"the file is empty; it needs a header with {wanted}")
    expected = f"expected a header with {wanted}, separated by commas, semicolons or tabs"
    found = text_without_secrets(header)[:_SHOWN_LETTERS]
    raise problem(text.name, first, f"{expected}, but found {found!r}; {advice}")


def _is_separator_hint(number: int, line: str) -> bool:
    """Files written for Excel may start with a line such as `sep=;`."""
    return number == 1 and line.lower().startswith("sep=") and len(line.rstrip("\r\n")) == 5


def _records(text: TextFile, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    lines = ("" if _is_separator_hint(*each) else each[1] for each in enumerate(text.lines(), 1))
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise problem(text.name, line, f"{error}; check the quotation marks") from error
