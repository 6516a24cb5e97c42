"""Named trade-offs between speed and accuracy. An index stores its own, in full."""

import json
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING

from visword.choices import Preset
from visword.features.embedding.weights import PUBLISHED_DIGEST
from visword.features.settings import Extraction
from visword.options import check_choice

if TYPE_CHECKING:
    from visword.vocabulary.vocabulary import Vocabulary


@dataclass(frozen=True)
class Settings:
    preset: Preset
    extraction: Extraction
    assignments: int  # words that each feature of a query is given to
    shortlist: int  # candidates verified at first
    expand: bool  # whether a search that does not say expands its query

    @classmethod
    def of(cls, preset: Preset, vocabulary: Vocabulary) -> Settings:
        """A preset, with the extractor whose features the vocabulary was trained on.

        The learned one also names the weights at hand, which may first be downloaded.
        """
        check_choice("preset", preset, PRESETS)
        chosen = PRESETS[preset]
        extraction = replace(
            chosen.extraction, features=vocabulary.features, version=vocabulary.features_version
        )
        if not extraction.is_own_sift and preset in OTHER_EXTRACTORS:
            area, limit = OTHER_EXTRACTORS[preset]
            extraction = replace(extraction, area=area, limit=limit)
        if extraction.weights:
            from visword.features.embedding.network import network

            extraction = replace(extraction, weights=network().digest)
        return replace(chosen, extraction=extraction)

    def to_bytes(self) -> bytes:
        return json.dumps(asdict(self)).encode()

    @classmethod
    def from_bytes(cls, data: bytes) -> Settings:
        stored = json.loads(data)
        return cls(**stored | {"extraction": Extraction.from_stored(stored["extraction"])})


PRESETS = {
    settings.preset: settings
    for settings in (
        Settings("fast", Extraction(area=420 * 315, limit=600, strips=True), 3, 50, False),
        Settings("default", Extraction(strips=True), 5, 100, False),
        Settings("detailed", Extraction(growth=12, strips=True), 5, 100, False),
        Settings("accurate", Extraction(area=880 * 660, limit=3000, strips=True), 8, 200, True),
        Settings("learned", Extraction(strips=True, weights=PUBLISHED_DIGEST), 5, 100, False),
    )
}

# The area and limit for every extractor but our own SIFT.
OTHER_EXTRACTORS = {
    "fast": (320 * 240, 600),
    "default": (480 * 360, 1200),
    "detailed": (480 * 360, 1200),
    "learned": (480 * 360, 1200),
    "accurate": (640 * 480, 3000),
}
