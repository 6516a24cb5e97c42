"""Named trade-offs between speed and accuracy. An index stores its own, in full."""

import json
from dataclasses import asdict, dataclass, replace

from visword.features.settings import Extraction
from visword.options import check_choice


@dataclass(frozen=True)
class Settings:
    preset: str
    extraction: Extraction
    assignments: int  # words that each feature of a query is given to
    shortlist: int  # candidates verified at first
    expand: bool  # whether a search that does not say expands its query

    @classmethod
    def of(cls, preset: str, features: str) -> Settings:
        check_choice("preset", preset, PRESETS)
        chosen = PRESETS[preset]
        return replace(chosen, extraction=replace(chosen.extraction, features=features))

    def to_bytes(self) -> bytes:
        return json.dumps(asdict(self)).encode()

    @classmethod
    def from_bytes(cls, data: bytes) -> Settings:
        stored = json.loads(data)
        return cls(**stored | {"extraction": Extraction(**stored["extraction"])})


PRESETS = {
    settings.preset: settings
    for settings in (
        Settings("fast", Extraction(area=320 * 240, limit=600), 3, 50, False),
        Settings("default", Extraction(), 5, 100, False),
        Settings("accurate", Extraction(area=640 * 480, limit=3000), 8, 200, True),
    )
}
