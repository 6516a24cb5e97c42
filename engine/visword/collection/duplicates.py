"""Groups of copies of one photograph."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from visword.errors import ImageError, OptionError, UnknownKeyError
from visword.matching.probe import Probe
from visword.progress import Advance
from visword.search.options import SearchOptions
from visword.search.results import Hit
from visword.search.searcher import Searcher
from visword.search.verifying import Verdicts
from visword.threads import streamed
from visword_storage.lookups import EncodedFeatures

FIRST_HITS = 8
ANCHORS = 4  # the first members of a group, which every later one must match


def duplicates(
    searcher: Searcher, keys: Iterable[str], mirror: bool, advance: Advance
) -> Iterator[tuple[str, ...]]:
    """Each group is an image and direct copies of it, so that near misses never form a chain."""
    searcher = replace(searcher, settings=replace(searcher.settings, shortlist=FIRST_HITS))
    grouped: set[str] = set()

    def copies_of(key: str) -> tuple[str, list[Hit]]:
        return key, [] if key in grouped else _copies(searcher, key, mirror)

    for key, copies in streamed(copies_of, keys):
        advance(1)
        free = [hit for hit in copies if hit.key not in grouped]
        if key not in grouped and (members := _agreeing(searcher, free)):
            grouped.update(group := (key, *sorted(members)))
            yield group


def _copies(searcher: Searcher, key: str, mirror: bool) -> list[Hit]:
    k = FIRST_HITS
    while True:
        try:
            hits = searcher.search_key(key, SearchOptions(k, mirror=mirror, expand=False))
        except UnknownKeyError:  # removed meanwhile
            return []
        except ImageError, OptionError:  # its source is gone, but the index still has it upright
            return _copies(searcher, key, False) if mirror else []
        if len(hits.matches) < k:
            return [hit for hit in hits if hit.copy]
        k *= 4


def _agreeing(searcher: Searcher, copies: list[Hit]) -> list[str]:
    """Drop copies that do not match one another, such as two photos pasted into one collage.

    A mirrored copy cannot be matched with an upright one from the index alone.
    """
    if len(copies) < 2:
        return [hit.key for hit in copies]
    kept: list[str] = []
    with searcher.open_part() as part:
        for mirrored in (False, True):
            rest = [c for hit in copies if hit.mirrored == mirrored and (c := part.find(hit.key))]
            for _ in range(ANCHORS):
                if len(rest) < 2:
                    break
                anchor, *rest = rest
                probe = Probe.of_encoded(
                    part.read(EncodedFeatures(), [anchor])[0], anchor.entry.size
                )
                verdicts = part.read(Verdicts(probe), rest)
                rest = [
                    other for other, verdict in zip(rest, verdicts, strict=True) if verdict.match
                ]
                kept.append(anchor.entry.key)
            kept += [candidate.entry.key for candidate in rest]
    return kept
