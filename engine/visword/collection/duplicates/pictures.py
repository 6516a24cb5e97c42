"""The distinct pictures that a scan looks at, by number, and what the index holds of each."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from visword.backend.protocol import Backend
from visword.errors import ImageError
from visword.features import sketch as sketches
from visword.features.extract import decode_for
from visword.features.sketch import Sketch
from visword.features.views import extract_views
from visword.images.given import File, PictureIn
from visword.presets import Settings
from visword.progress import Advance
from visword.search.originals import picture_of
from visword.vocabulary.encode import encode
from visword.vocabulary.vocabulary import Vocabulary
from visword_storage.catalogue.entries import Entry
from visword_storage.catalogue.filters import Filter
from visword_storage.postings.records import Records
from visword_storage.snapshot import Snapshot


@dataclass(frozen=True, eq=False)
class Stored:
    entry: Entry
    features: Records  # of this one picture
    sketch: Sketch | None


@dataclass(frozen=True)
class _ReadStored:
    def read(self, snapshot: Snapshot, ids: list[int], entries: list[Entry]) -> list[Stored]:
        records, found = snapshot.records(ids), []
        rows = zip(entries, snapshot.column(sketches.COLUMN, ids), strict=True)
        for number, (entry, data) in enumerate(rows):
            own = slice(*records.starts[number : number + 2])
            features = _one_record(records.words[own], records.geometry[own])
            found.append(Stored(entry, features, Sketch(data) if data else None))
        return found


class Pictures:
    """Files with the same bytes are one picture. Of a file with several, only the first is here."""

    def __init__(
        self, backend: Backend, vocabulary: Vocabulary, settings: Settings, fetch: bool
    ) -> None:
        self.fetch = fetch
        self.backend, self.vocabulary = backend, vocabulary
        self._extraction = replace(settings.extraction, weights=None)  # no embedding is needed
        self.keys: list[str] = []  # one for each picture, in order
        self.twins: dict[int, list[str]] = defaultdict(list)  # the other keys of a picture
        self.ranks = np.empty(0, np.int64)  # from 0, for the one with the most pixels

    def __len__(self) -> int:
        return len(self.keys)

    def select(self, matching: Filter, advance: Advance) -> None:
        numbers: dict[bytes, int] = {}
        areas = []
        for entry in self.backend.scan(matching):
            advance(1)
            if entry.parent is not None:
                continue
            number = len(self.keys)
            if entry.digest:
                number = numbers.setdefault(entry.digest.encode(), number)
            if number < len(self.keys):
                self.twins[number].append(entry.key)
            else:
                self.keys.append(entry.key)
                areas.append(entry.size[0] * entry.size[1])
        self.ranks = np.argsort(np.argsort(-np.array(areas, np.int64), kind="stable"))

    def entries(self, number: int) -> list[Entry]:
        """Those of a picture's keys that are still there, and still hold one content."""
        keys = [self.keys[number], *self.twins.get(number, ())]
        found = self.backend.find(keys)
        entries = [found[key] for key in keys if key in found]
        return [entry for entry in entries if entry.digest == entries[0].digest]

    def stored(self, numbers: Sequence[int]) -> dict[int, Stored]:
        """Pictures removed meanwhile are left out. A missing sketch is made from the file."""
        found = self.backend.read(_ReadStored(), [self.keys[number] for number in numbers])
        kept = {
            number: found[self.keys[number]] for number in numbers if self.keys[number] in found
        }
        return {number: self._with_sketch(number, stored) for number, stored in kept.items()}

    def mirrored(self, number: int) -> Records | None:
        """The features of the picture flipped left to right, which only its file can give."""
        try:
            views = extract_views(self._extraction, None, True, self._picture(number))
        except ImageError:
            return None
        if len(views.features) < 2:
            return None
        encoded = encode(self.vocabulary, views.features[1])
        return _one_record(encoded.words, encoded.geometry)

    def _with_sketch(self, number: int, stored: Stored) -> Stored:
        if stored.sketch or stored.entry.digest is None:
            return stored
        try:
            picture = decode_for(self._extraction, self._picture(number), None)
        except ImageError:
            return stored
        return Stored(stored.entry, stored.features, Sketch.of(picture))

    def _picture(self, number: int) -> File | PictureIn:
        failure = ImageError("it is no longer in the index")
        for entry in self.entries(number):
            try:
                return picture_of(entry, self.fetch)
            except ImageError as error:
                failure = error
        raise failure


def _one_record(words: np.ndarray, geometry: np.ndarray) -> Records:
    return Records(np.array([0, len(words)]), words, geometry)
