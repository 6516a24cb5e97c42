"""Results on standard output and messages on standard error, always as inert text."""

import json
import sys
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence

from visword.text import plain


def show(line: str = "") -> None:
    """One line of results."""
    print(plain(line))


def say(message: str) -> None:
    """One line for the person watching."""
    print(plain(message), file=sys.stderr)


def show_json(value: object) -> None:
    """One line of JSON in ASCII, sent at once so that a pipe can follow a long job."""
    print(json.dumps(value), flush=True)


def clear_of_the_bar[Item](items: Iterable[Item]) -> Iterable[Item]:
    """A terminal gets the results once the progress bar has ended; a pipe, as they come."""
    return list(items) if sys.stdout.isatty() else items


def show_table(rows: Iterable[Sequence[object]], align: str = "") -> None:
    for line in table(rows, align):
        print(line)


def table(rows: Iterable[Sequence[object]], align: str = "") -> Iterator[str]:
    """Aligned columns, never cut or wrapped. `align` has "<" or ">" for the first columns."""
    cells = [[plain(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    sides = align.ljust(len(widths), "<")
    for row in cells:
        padded = [f"{c:{side}{width}}" for c, side, width in zip(row, sides, widths, strict=True)]
        yield "  ".join(padded).rstrip()


def show_rows(rows: Sequence[Mapping[str, str]], text: Container[str]) -> None:
    """A table with a header, less the columns that no row fills. All but `text` are numbers."""
    names = [name for name in rows[0] if any(row[name] for row in rows)]
    align = "".join("<" if name in text else ">" for name in names)
    show_table([names, *([row[name] for name in names] for row in rows)], align)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def in_units(size: float) -> str:
    """A number of bytes, for reading."""
    for unit in ("bytes", "kB", "MB", "GB"):
        if size < 1000:
            return f"{size:.{0 if unit == 'bytes' else 1}f} {unit}"
        size /= 1000
    return f"{size:,.1f} TB"
