"""How features are extracted."""

from dataclasses import dataclass
from typing import Any

from visword.features.registry import newest_version

NEWEST = 0
USUAL_AREA = 640 * 480
SMALL_PICTURE_ZOOM = 1.5
OWN_SIFT = ("sift", 2)
STRIP_ASPECT = 2.5  # a longer picture keeps as many pixels across as one of this shape has
MOST_STRIP_GROWTH = 16


@dataclass(frozen=True)
class Extraction:
    """An extractor, the pixels that a picture is scaled to, and the most features kept.

    None leaves the picture at its own size, or keeps every feature. Stored settings name the
    extractor's version, so that a query is extracted as the collection was.
    """

    features: str = "sift"
    area: int | None = USUAL_AREA
    limit: int | None = 1200
    version: int = NEWEST
    growth: float = 1  # a picture that has the pixels gets up to this many times area and limit
    strips: bool = False  # whether a long strip or a panorama gets more too
    weights: str | None = None  # if pictures get a learned embedding, its weights' SHA-256

    def __post_init__(self) -> None:
        if self.version == NEWEST:
            object.__setattr__(self, "version", newest_version(self.features))

    @classmethod
    def usual(cls, features: str, version: int = NEWEST) -> Extraction:
        """The default settings of an extractor."""
        settings = cls(features, version=version, strips=True)
        return settings if settings.is_own_sift else cls(features, 480 * 360, 1200, version)

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Extraction:
        """The inverse of `asdict`. Files of format 1 name no version, and mean the first."""
        return cls(**stored | {"version": stored.get("version", 1)})

    def growth_for(self, width: float, height: float) -> float:
        """How many times `area` and `limit` a picture or a region of this size gets."""
        if self.area is None:
            return 1
        aspect = max(width / height, height / width)
        as_strip = min(aspect / STRIP_ASPECT, MOST_STRIP_GROWTH) if self.strips else 1
        return max(1, min(max(self.growth, as_strip), width * height / self.area))

    def area_for(self, width: float, height: float) -> int | None:
        if self.area is None and self.is_own_sift:  # unenlarged, a small picture has few features
            own = width * height
            return round(max(own, min(own * SMALL_PICTURE_ZOOM**2, USUAL_AREA)))
        return self.area and round(self.area * self.growth_for(width, height))

    def limit_for(self, width: float, height: float) -> int | None:
        return self.limit and round(self.limit * self.growth_for(width, height))

    @property
    def is_own_sift(self) -> bool:
        """Whether this is the extractor that the defaults and presets are tuned for."""
        return (self.features, self.version) == OWN_SIFT
