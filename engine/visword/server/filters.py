"""A request's filter, and what its sender should be told about it."""

from visword.filtering.typed import as_wheres, compared_as_text
from visword.filtering.understanding import Files, understood, unknown_fields
from visword.server.parameters import TypedFilter
from visword_storage.catalogue.filters import Filter


def filter_of(files: Files, asked: TypedFilter) -> Filter:
    parts = (understood(files, where) for where in (asked.where, *as_wheres(asked.typed or ())))
    return Filter(tuple(each for part in parts for each in part.conditions), asked.prefix or "")


def warnings_for(files: Files, asked: TypedFilter, group_by: str | None = None) -> list[str]:
    typed = asked.typed or ()
    names = [*(asked.where or ()), *(name for name, _, _ in typed), *filter(None, [group_by])]
    return unknown_fields(files, names) + compared_as_text(typed)
