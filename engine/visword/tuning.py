"""Comparing presets and vocabulary sizes on one's own pictures."""

import logging
import statistics
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Unpack, cast

from visword.choices import FeatureKind, Preset
from visword.errors import ImageError, OptionError, VocabularyError
from visword.evaluation.answers import is_file, read_answers
from visword.evaluation.measures import DEPTH
from visword.evaluation.names import StoredNames
from visword.index import Index, PathLike
from visword.options import check_choice, check_count
from visword.presets import PRESETS
from visword.progress import Progress
from visword.search.options import SearchArguments, SearchOptions
from visword.vocabulary.file import MOST_WORDS
from visword.vocabulary.train import LEAST_WORDS
from visword.vocabulary.vocabulary import Vocabulary

if TYPE_CHECKING:
    from visword.features.batch import Images

USUAL_PRESETS: Sequence[Preset] = ("fast", "default", "accurate")
TIMED_QUERIES = 20

log = logging.getLogger("visword")


@dataclass(frozen=True)
class Trial:
    """One preset with one vocabulary: the measures of an `Evaluation`, and their cost."""

    preset: Preset
    words: int
    trained: bool  # False for the index's own vocabulary
    top1: float | None
    map: float | None
    matched: float | None
    false_matches: int | None
    add_ms: float  # for each image, on all cores
    search_ms: float | None  # the median, from a file; None if no query is one
    bytes_per_image: int


def sweep(
    index: Index,
    answers: PathLike,
    *,
    presets: Sequence[Preset] = USUAL_PRESETS,
    words: Sequence[int] = (),
    training: Images | None = None,
    progress: Progress = None,
    **options: Unpack[SearchArguments],
) -> list[Trial]:
    """Rebuild the index in a temporary folder and evaluate it, for each preset and vocabulary.

    The vocabularies are the index's own, and one of each size in `words`. Those are trained on
    the `training` images, or else on the index's files.
    """
    if isinstance(presets, str) or not presets or not isinstance(words, Iterable):
        raise OptionError("presets and words are lists, and there must be a preset")
    for preset in presets:
        check_choice("preset", preset, PRESETS)
    for size in words:
        check_count("words", size, LEAST_WORDS, MOST_WORDS)
    SearchOptions.of(DEPTH, options)
    queries = read_answers(answers, StoredNames(index.backend))
    files = [query.image for query in queries if is_file(query.image)]
    timed = files[:: max(1, len(files) // TIMED_QUERIES)][:TIMED_QUERIES]
    sources = _sources(index)

    def trial(preset: Preset, vocabulary: Vocabulary, path: Path) -> Trial:
        log.info("Trying %s with %s words", preset, f"{len(vocabulary):,}")
        index.search_many(sources[:2], progress=False)  # so that starting workers is not timed
        start = time.perf_counter()
        report = index.rebuild(path, vocabulary=vocabulary, preset=preset, progress=progress)
        seconds = time.perf_counter() - start
        if report.skipped:
            first = report.skipped[0]
            raise ImageError(f"cannot index {first.key!r} again: {first.reason}")
        with Index.open(path, readonly=True) as rebuilt:
            found = rebuilt.evaluate(answers, progress=progress, **options)
            return Trial(
                preset,
                len(vocabulary),
                vocabulary is not index.vocabulary,
                found.top1,
                found.map,
                found.matched,
                found.false_matches,
                add_ms=1000 * seconds / len(rebuilt),
                search_ms=_search_ms(rebuilt, timed, options),
                bytes_per_image=rebuilt.info().bytes_per_image,
            )

    trials = []
    examples = sources if training is None else training
    for vocabulary in _vocabularies(index, words, examples, progress):
        for preset in dict.fromkeys(presets):
            with tempfile.TemporaryDirectory(prefix="visword-") as folder:
                trials.append(trial(preset, vocabulary, Path(folder) / "index.db"))
    return trials


def _sources(index: Index) -> list[str]:
    """Each file once. Trials without some of the pictures would not speak for this index."""
    sources: dict[str, None] = {}
    for entry in index.entries():
        if entry.source is None:
            raise OptionError(
                f"a sweep reads every image again, and {entry.key!r} has no file: "
                "it was put as pixels or features"
            )
        sources[entry.source] = None
    if not sources:
        raise OptionError("the index is empty; add the images first")
    return list(sources)


def _vocabularies(
    index: Index, sizes: Sequence[int], training: Images, progress: Progress
) -> Iterator[Vocabulary]:
    """One at a time, since a large one takes much memory."""
    yield index.vocabulary
    training = list(training) if isinstance(training, Iterator) else training
    kind = cast(FeatureKind, index.vocabulary.features)
    for size in sorted(set(sizes)):
        try:
            yield Vocabulary.train(training, size, features=kind, progress=progress)
        except VocabularyError as error:
            log.warning("Left out %s words: %s", f"{size:,}", error)


def _search_ms(index: Index, files: Sequence[str], options: SearchArguments) -> float | None:
    times = []
    for file in files:
        with suppress(ImageError):  # which the evaluation has counted
            start = time.perf_counter()
            index.search(file, **options)
            times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times) if times else None
