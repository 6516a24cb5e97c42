"""Groups of photos of one thing. Only a search finds those, so each picture gets one."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from visword.collection.duplicates.families import member_of
from visword.collection.duplicates.files import File
from visword.collection.duplicates.groups import Group, Relation
from visword.collection.duplicates.pictures import Pictures
from visword.errors import ImageError, OptionError, UnknownKeyError
from visword.progress import Advance
from visword.search.options import SearchOptions
from visword.search.searcher import Searcher
from visword.threads import streamed

FIRST_HITS, MOST_HITS = 8, 2048


def view_groups(
    pictures: Pictures, searcher: Searcher, options: SearchOptions, advance: Advance
) -> Iterator[Group]:
    """Each is a picture and those that match it directly, so near misses form no chain."""
    searcher = replace(searcher, settings=replace(searcher.settings, shortlist=FIRST_HITS))
    numbers = {key: number for number, key in enumerate(pictures.keys)}
    numbers |= {key: number for number, keys in pictures.twins.items() for key in keys}
    grouped: set[int] = set()

    def matches_of(number: int) -> tuple[int, list[str]]:
        return number, [] if number in grouped else _matches(
            searcher, pictures.keys[number], options
        )

    for number, keys in streamed(matches_of, np.argsort(pictures.ranks).tolist()):
        advance(1)
        others = sorted({numbers[key] for key in keys if key in numbers} - grouped - {number})
        if number in grouped or not (others or number in pictures.twins):
            continue
        grouped.update([number, *others])
        own = pictures.entries(number)
        related: list[tuple[list, Relation]] = [(own[:1], "best"), (own[1:], "identical")]
        related += [(pictures.entries(other), "view") for other in others]
        members = [
            member_of(File.unseen(entry), relation, False)
            for entries, relation in related
            for entry in entries
        ]
        if own and len(members) > 1:
            yield Group.of("views", members)


def _matches(searcher: Searcher, key: str, options: SearchOptions) -> list[str]:
    k = FIRST_HITS
    while True:
        try:
            matches = searcher.search_key(key, replace(options, k=k)).matches
        except UnknownKeyError:  # removed meanwhile
            return []
        except ImageError, OptionError:  # its file is gone, but the index still has it upright
            return _matches(searcher, key, replace(options, mirror=False)) if options.mirror else []
        if len(matches) < k or k >= MOST_HITS:
            return [hit.key for hit in matches]
        k *= 4
