"""The one place where commands open an index."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from visword.index import Index


def open_index(path: str, *, readonly: bool = False, memory: int | str | None = None) -> Index:
    from visword.index import Index

    return Index.open(path, readonly=readonly, memory=memory)
