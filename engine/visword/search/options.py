"""What a search can be asked."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypedDict, get_args

from visword.choices import Scoring
from visword.errors import OptionError
from visword.options import check_choice, check_count
from visword_storage.catalogue.filters import Filter

SCORINGS = get_args(Scoring)
USUAL_HITS = 10


class SearchArguments(TypedDict, total=False):
    """The keyword arguments of every search call. `SearchOptions` has their meanings."""

    options: SearchOptions  # which the other arguments then change
    scoring: Scoring
    verify: bool
    confirm: bool
    region: tuple[float, float, float, float] | None
    mirror: bool
    expand: bool | None
    where: Mapping[str, Any] | None
    prefix: str | None
    group_by: str | None
    detail: bool | None


@dataclass(frozen=True)
class SearchOptions:
    k: int = USUAL_HITS  # the most hits to return
    scoring: Scoring = "signature"
    verify: bool = True  # check geometry, which gives verdicts and outlines
    region: tuple[float, float, float, float] | None = None  # x, y, width, height of the query
    mirror: bool = False  # also find flipped images
    expand: bool | None = None  # search again with what matched; None follows the preset
    where: Mapping[str, Any] | None = None  # conditions on metadata
    prefix: str | None = None  # of the key
    group_by: str | None = None  # a metadata field; only the best hit for each value is returned
    detail: bool | None = None  # look again at more pixels; None if much of the query is left
    confirm: bool = True  # judge would-be copies by their files, not by their sketches
    filter: Filter = field(init=False, repr=False)

    def __post_init__(self) -> None:
        check_count("k", self.k)
        check_choice("scoring", self.scoring, SCORINGS)
        if self.expand and not self.verify:
            raise OptionError("expand needs verify: only verified matches may join the query")
        if self.detail and not self.verify:
            raise OptionError("detail needs verify: a closer look adds only verified matches")
        if not isinstance(self.group_by, str | None):
            raise OptionError(f"group_by must name a metadata field, not {self.group_by!r}")
        object.__setattr__(self, "filter", Filter.parse(self.where, self.prefix))

    @classmethod
    def of(
        cls, k: int | SearchOptions | None, arguments: SearchArguments, usual_k: int = USUAL_HITS
    ) -> SearchOptions:
        """What a call asks for. Whole options come as `options=`, or in the place of `k`."""
        changes: dict[str, Any] = {**arguments}
        given = k if isinstance(k, SearchOptions) else changes.pop("options", None)
        if k is not None and k is not given:
            changes["k"] = k
        if given is None:
            changes.setdefault("k", usual_k)
            return cls(**changes)
        if not isinstance(given, SearchOptions):
            raise OptionError(f"options must be a SearchOptions, not {given!r}")
        return replace(given, **changes)

    def group_of(self, key: str, metadata: Mapping[str, Any]) -> tuple[bool, str]:
        """What hits of one group share. One with no value to group by is a group of its own."""
        value = None if self.group_by is None else metadata.get(self.group_by)
        alone = value is None or value == ""
        return alone, key if alone else json.dumps(value, sort_keys=True)
