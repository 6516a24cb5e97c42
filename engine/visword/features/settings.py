"""How features are extracted."""

from dataclasses import dataclass
from typing import Any

from visword.features.registry import newest_version

NEWEST = 0
OWN_SIFT = ("sift", 2)


@dataclass(frozen=True)
class Extraction:
    """An extractor, the pixels that a picture is scaled to, and the most features kept.

    None leaves the picture at its own size, or keeps every feature. Stored settings name the
    extractor's version, so that a query is extracted as the collection was.
    """

    features: str = "sift"
    area: int | None = 640 * 480
    limit: int | None = 1200
    version: int = NEWEST

    def __post_init__(self) -> None:
        if self.version == NEWEST:
            object.__setattr__(self, "version", newest_version(self.features))

    @classmethod
    def usual(cls, features: str, version: int = NEWEST) -> Extraction:
        """The default settings of an extractor."""
        settings = cls(features, version=version)
        return settings if settings.is_own_sift else cls(features, 480 * 360, 1200, version)

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Extraction:
        """The inverse of `asdict`. Files of format 1 name no version, and mean the first."""
        return cls(**stored | {"version": stored.get("version", 1)})

    @property
    def is_own_sift(self) -> bool:
        """Whether this is the extractor that the defaults and presets are tuned for."""
        return (self.features, self.version) == OWN_SIFT
