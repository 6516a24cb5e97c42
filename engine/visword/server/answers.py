"""The shapes of answers, for the OpenAPI description. Tests hold the real ones to them."""

import json
from dataclasses import dataclass
from typing import Any, Literal

from visword.backend.info import Info
from visword.collection.duplicates.groups import Kind, Member
from visword.collection.duplicates.stages import Status
from visword.filtering.browsing import CountedPage
from visword.search.results import Hit
from visword.sources.names import Skipped
from visword_storage.catalogue.entries import Entry

Keypoint = tuple[float, float, float, float]
ScanState = Literal["idle", "running", "paused", "stopped", "done", "failed"]

JPEG: dict[int | str, dict[str, Any]] = {
    200: {"content": {"image/jpeg": {}}},
    304: {"description": "Unchanged"},
}


@dataclass(frozen=True)
class Problem:
    error: str


@dataclass(frozen=True)
class Found:
    """`query` is the upload's file name, or the key."""

    query: str | None
    hits: list[Hit]
    postings_walked: int
    missing_shards: tuple[str, ...] = ()  # only in a partial answer
    warnings: tuple[str, ...] = ()  # only if the filter may not mean what was meant


@dataclass(frozen=True)
class Compared:
    """The keypoints (x, y, size, degrees) that agree on one geometry, pair by pair."""

    hit: Hit
    query_keypoints: list[Keypoint]
    keypoints: list[Keypoint]


@dataclass(frozen=True)
class Page:
    """`next` is the query string of the following page, if there is one."""

    images: list[Entry]
    next: str | None


@dataclass(frozen=True)
class Browsed(CountedPage):
    warnings: list[str]


@dataclass(frozen=True)
class Fields:
    fields: list[str]


@dataclass(frozen=True)
class Removed:
    removed: int
    skipped: list[Skipped]


@dataclass(frozen=True)
class Restored:
    restored: int
    skipped: list[Skipped]


@dataclass(frozen=True)
class SpareFiles:
    files: list[str]
    skipped: list[Skipped]


@dataclass(frozen=True)
class Previewed:
    """An upload's upright size, and a JPEG of it as a data URL."""

    size: tuple[int, int]
    url: str


@dataclass(frozen=True)
class Group:
    """`images` holds the entries of the first keys, without those removed since the scan."""

    keys: list[str]
    images: list[Entry]
    kind: Kind
    confirmed: bool
    spare_bytes: int
    members: list[Member]
    gone: list[str]  # keys removed since the scan, or given to another picture


@dataclass(frozen=True)
class Scanned:
    """`found` and `spare_bytes` count all groups so far."""

    state: ScanState
    error: str | None
    found: int
    groups: list[Group]
    kind: Kind | None = None
    status: Status | None = None
    spare_bytes: int = 0
    unconfirmed: int = 0  # pictures left out
    id: str | None = None
    mirror: bool = False
    spares: int = 0
    stale: bool = False  # pictures have come or gone since it began, other than its own spares


@dataclass(frozen=True)
class About(Info):
    version: str
    write: bool
    upload_bytes: int


@dataclass(frozen=True)
class Health:
    """Searches are answered from the start, and at full speed once the index is `warm`."""

    status: Literal["ready"]
    warm: bool


def with_plain_arrays(description: dict[str, Any]) -> dict[str, Any]:
    """Tuples as arrays of one type, as all of ours are. Not every tool reads `prefixItems`."""

    def plain(schema: dict[str, Any]) -> dict[str, Any]:
        if "prefixItems" in schema:
            schema["items"] = schema.pop("prefixItems")[0]
        return schema

    return json.loads(json.dumps(description), object_hook=plain)
