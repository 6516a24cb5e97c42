"""The inventory: what an index consists of at one commit."""

from dataclasses import asdict, dataclass, field

from sqlalchemy import Connection

from visword_storage.catalogue.columns import THUMBNAILS
from visword_storage.file import cells


@dataclass
class SegmentState:
    id: int
    images: int  # as written, with those removed since
    first_image: int  # it holds image ids from here up to the next segment's first
    bytes: int = 0  # of its posting lists
    dead: int = 0

    @property
    def live(self) -> int:
        return self.images - self.dead


@dataclass
class MergeState:
    """A merge under way, which no reader sees until it is whole."""

    target: int
    sources: list[int]
    next_word: int = 0
    steps: int = 0
    rows: int = 0


@dataclass
class Inventory:
    words: int  # the vocabulary's size
    version: int = 0  # changes whenever images come or go, or segments do
    images: int = 0
    features: int = 0
    next_image: int = 0  # ids are never used twice
    next_segment: int = 0
    segments: list[SegmentState] = field(default_factory=list)  # oldest first
    inbox: list[int] = field(default_factory=list)  # the ids of images in no segment yet
    merge: MergeState | None = None
    columns: list[str] = field(default_factory=list)  # in the order in which they were made

    @classmethod
    def read(cls, connection: Connection) -> Inventory:
        stored = cells.read_json(connection, "manifest")
        stored["segments"] = [SegmentState(**segment) for segment in stored["segments"]]
        stored["merge"] = stored["merge"] and MergeState(**stored["merge"])
        stored.setdefault("columns", [THUMBNAILS])  # format 1 does not list it
        return cls(**stored)

    def write(self, connection: Connection) -> None:
        cells.write_json(connection, "manifest", asdict(self))

    @property
    def posting_bytes(self) -> int:
        """Of all posting lists. The inbox's are estimated, at the most that a feature can take."""
        waiting = 24 * self.features * len(self.inbox) // max(self.images, 1)
        return waiting + sum(segment.bytes for segment in self.segments)

    def new_segment_id(self) -> int:
        self.next_segment += 1
        return self.next_segment - 1
