"""Edits of single metadata fields, for `Batch.edits`. They leave other writers' changes alone."""

from collections.abc import Container, Iterable
from dataclasses import replace
from typing import Any

from visword_storage.catalogue.entries import Entry
from visword_storage.catalogue.fields import checked_metadata

type Metadata = dict[str, Any]


def changed(new: Metadata, unset: Container[str], entry: Entry) -> Entry:
    rest = {name: value for name, value in entry.metadata.items() if name not in unset}
    return replace(entry, metadata=checked_metadata(rest | new))


def lacking(entry: Entry, others: Iterable[Entry]) -> Metadata:
    """The fields that the others have, and the entry has not."""
    offered = (item for other in others for item in other.metadata.items())
    return {name: value for name, value in offered if name not in entry.metadata}


def with_fields(fields: Metadata, entry: Entry) -> Entry:
    return replace(entry, metadata=fields | entry.metadata)


def without_fields(fields: Metadata, entry: Entry) -> Entry:
    """A field that has been changed since stays."""
    rest = {
        name: value for name, value in entry.metadata.items() if (name, value) not in fields.items()
    }
    return replace(entry, metadata=rest)
