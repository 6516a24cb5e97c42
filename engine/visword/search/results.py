"""What a search returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, overload

from visword import notebook
from visword.errors import ViswordError
from visword.matching.outline import Outline


@dataclass(frozen=True)
class Hit:
    """A found image. The fields of the verdict are None if the search did not verify."""

    key: str
    score: float  # higher is better; after verification, 1 or more exactly if it is a match
    source: str | None
    size: tuple[int, int]
    metadata: dict[str, Any]
    match: bool | None = None  # it shows the same thing
    copy: bool | None = None  # the same picture: where the two overlap, nothing visible differs
    inliers: int | None = None
    mirrored: bool | None = None
    outline: Outline | None = None  # of a match: the query's corners in the found image
    query_outline: Outline | None = None  # of a match: the found image's corners in the query
    edited: bool | None = None  # the same picture or template, with visible changes; never a copy
    changes: tuple[tuple[int, int, int, int], ...] | None = None  # x, y, w, h in the found image
    confirmed: bool | None = None  # copy or edited was judged on both pictures' own pixels
    page: int | None = None  # from 1, in a file of several pages or frames
    time: float | None = None  # seconds into a video

    def to_dict(self) -> dict[str, Any]:
        return dict(vars(self))


@dataclass(frozen=True)
class Results(Sequence[Hit]):
    """Hits, best first."""

    hits: tuple[Hit, ...] = ()
    postings_walked: int = 0
    query: str | None = None  # the query's path or key, if it has one
    error: ViswordError | None = None  # why one of many queries has no hits
    image: Any = field(default=None, repr=False, compare=False)  # the query, for drawing
    missing_shards: tuple[str, ...] = ()  # those that a partial search went without
    query_size: tuple[int, int] | None = field(default=None, compare=False)

    @property
    def matches(self) -> list[Hit]:
        """The hits that show the same thing as the query."""
        return [hit for hit in self.hits if hit.match]

    @overload
    def __getitem__(self, place: int) -> Hit: ...
    @overload
    def __getitem__(self, place: slice) -> Sequence[Hit]: ...
    def __getitem__(self, place: int | slice) -> Hit | Sequence[Hit]:
        return self.hits[place]

    def __len__(self) -> int:
        return len(self.hits)

    def to_dict(self) -> dict[str, Any]:
        """The JSON form that the command line and the server give."""
        found: dict[str, Any] = {"query": self.query, "hits": [hit.to_dict() for hit in self.hits]}
        if self.missing_shards:
            found["missing_shards"] = list(self.missing_shards)
        if self.error:
            return found | {"error": str(self.error)}
        return found | {"postings_walked": self.postings_walked}

    def _repr_png_(self) -> bytes | None:
        """A notebook shows this picture, or the plain text if there is none."""
        return notebook.draw_results(self)


def verdict(hit: Hit) -> str:
    """A hit's verdict in words. Empty if it was not verified."""
    if not hit.match:
        return "" if hit.match is None else "no match"
    word = "copy" if hit.copy else "edited" if hit.edited else "match"
    doubt = " (unconfirmed)" if hit.copy and not hit.confirmed else ""
    return ("mirrored " if hit.mirrored else "") + word + doubt
