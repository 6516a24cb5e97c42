"""Loading postings and kernels ahead, so that no user's call waits for them."""

import tempfile
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from visword.errors import ImageError, IndexFileError
from visword.features.model import Features
from visword.features.settings import Extraction
from visword.features.views import Views, extract_views
from visword.matching.probe import Probe
from visword.progress import Advance
from visword.search.file_part import file_part
from visword.search.options import SCORINGS, SearchOptions
from visword.search.procedure import search
from visword.search.searcher import Searcher
from visword.threads import parallel, shares
from visword.vocabulary.vocabulary import Vocabulary
from visword_storage.batch import Batch, StoredImage
from visword_storage.catalogue.entries import Entry
from visword_storage.lookups import EncodedFeatures
from visword_storage.postings import changes
from visword_storage.postings.merge_policy import COMPACT
from visword_storage.postings.records import Encoded
from visword_storage.postings.segment import Segment
from visword_storage.snapshot import Snapshot
from visword_storage.store import Store


@dataclass(frozen=True)
class LoadPostings:
    """Read a file's posting lists into memory, as far as the budget goes."""

    def run(self, store: Store, advance: Advance) -> None:
        with store.reading() as snapshot:
            for view in snapshot.contents.views:
                _load(snapshot, view.segment, advance)
            has_room = snapshot.inventory.posting_bytes <= store.memory
            if has_room:  # else queries need the system's cache for postings
                snapshot.touch_images()


def load_kernels(searcher: Searcher) -> None:
    """Load or compile all that a search runs, and the collection's own tables."""
    probes = searcher.probes_of(_noise(searcher.vocabulary, searcher.settings.extraction))
    _rehearse(probes[0], searcher.vocabulary)
    for scoring in SCORINGS:
        searcher.run(probes, SearchOptions(scoring=scoring))


def _load(snapshot: Snapshot, segment: Segment, advance: Advance) -> None:
    words = segment.words_within_allowance()

    def read(part: slice) -> None:
        for batch in snapshot.lists(segment, words[part]):
            advance(len(batch.addresses))

    parallel(read, shares(len(words), 1024))


def _noise(vocabulary: Vocabulary, settings: Extraction) -> Views:
    pixels = np.random.default_rng(0).integers(256, size=(128, 128), dtype=np.uint8)
    try:
        return extract_views(settings, None, False, pixels)
    except ImageError:  # custom features cannot be made from pixels
        lone = Features(np.ones((1, 4)), np.ones((1, vocabulary.width)), (1, 1))
        return Views([lone], (0, 0, 1, 1))


def _rehearse(probe: Probe, vocabulary: Vocabulary) -> None:
    """Store, merge and find the probe in an index of its own, as the real one may be empty."""
    image = Encoded(
        probe.bag.words, np.zeros(len(probe.bag.words), np.uint32), probe.bag.signatures
    )
    with suppress(OSError, IndexFileError), tempfile.TemporaryDirectory() as folder:
        Store.create(path := Path(folder).resolve() / "rehearsal", len(vocabulary), {})
        with closing(Store(path, False, 0, 0)) as store:
            for key in "ab":
                store.commit(Batch(images=[StoredImage(Entry(key, probe.size), image)]))
                with store.writing() as snapshot:
                    changes.fold(snapshot.connection, snapshot.inventory)
            store.merge(COMPACT)
            with file_part(store) as part:
                part.read(EncodedFeatures(), [found] if (found := part.find("a")) else [])
                for scoring in SCORINGS:
                    search(part, vocabulary, [probe], SearchOptions(scoring=scoring), 1)
