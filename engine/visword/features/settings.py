"""How features are extracted."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Extraction:
    """The extractor's name, the pixels that a picture is scaled to, and the most features kept.

    None leaves the picture at its own size, or keeps every feature.
    """

    features: str = "sift"
    area: int | None = 480 * 360
    limit: int | None = 1200
