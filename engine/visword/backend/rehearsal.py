"""Running every kernel once, so that no user's call waits for one to load or compile."""

import tempfile
from contextlib import closing, suppress
from pathlib import Path

import numpy as np

from visword.errors import ImageError, IndexFileError
from visword.features.model import Features
from visword.features.settings import Extraction
from visword.features.views import Views, extract_views
from visword.matching.probe import Probe
from visword.search.file_part import file_part
from visword.search.options import SCORINGS, SearchOptions
from visword.search.procedure import search
from visword.vocabulary.vocabulary import Vocabulary
from visword_storage.catalogue.entries import Entry
from visword_storage.changes import StoredImage
from visword_storage.postings.records import Encoded
from visword_storage.store import Store


def noise(vocabulary: Vocabulary, settings: Extraction) -> Views:
    pixels = np.random.default_rng(0).integers(256, size=(128, 128), dtype=np.uint8)
    try:
        return extract_views(settings, None, False, pixels)
    except ImageError:  # custom features cannot be made from pixels
        lone = Features(np.ones((1, 4)), np.ones((1, vocabulary.width)), (1, 1))
        return Views([lone], (0, 0, 1, 1))


def rehearse(probe: Probe, words: int) -> None:
    """Store, merge and find the probe in an index of its own, as the real one may be empty."""
    image = Encoded(
        probe.bag.words, np.zeros(len(probe.bag.words), np.uint32), probe.bag.signatures
    )
    with suppress(OSError, IndexFileError), tempfile.TemporaryDirectory() as folder:
        Store.create(path := Path(folder).resolve() / "rehearsal", words, {})
        with closing(Store(path, False, 0, 0)) as store:
            for key in "ab":
                store.put([StoredImage(Entry(key, probe.size), image)])
                store.compact(lambda steps: None, lambda store: None)
            with file_part(store) as part:
                part.encoded([found] if (found := part.find("a")) else [])
                for scoring in SCORINGS:
                    search(part, [probe], SearchOptions(scoring=scoring), 1)
