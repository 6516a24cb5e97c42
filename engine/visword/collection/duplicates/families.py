"""From a family of linked pictures to its groups."""

import itertools
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from visword.collection.duplicates.close_looks import closer_links
from visword.collection.duplicates.files import File, freed_bytes
from visword.collection.duplicates.groups import Group, Kind, Member, Relation
from visword.collection.duplicates.links import Link
from visword.collection.duplicates.versions import Judgement, Versions

MOST_FULLY_COMPARED = 5  # keepers in a family, up to which even unlinked ones are compared


@dataclass(frozen=True, eq=False)
class Family:
    numbers: list[int]
    links: list[Link]


def families(links: Sequence[Link], others: Iterable[int]) -> list[Family]:
    """The connected sets of linked pictures, and each of the other pictures alone."""
    sets = DisjointSet([*others, *(n for link in links for n in (link.first, link.second))])
    for link in links:
        sets.merge(link.first, link.second)
    own = defaultdict(list)
    for link in links:
        own[sets[link.first]].append(link)
    found = [Family(sorted(numbers), own[sets[min(numbers)]]) for numbers in sets.subsets()]
    return sorted(found, key=lambda family: family.numbers[0])


class Sorting:
    """Gives each picture of a family to a keeper that was judged to hold it, or makes it one.

    Links only say whom to compare. Whenever a keeper turns out to be spare itself, those that it
    held are judged again, so that no chain of small differences can form.
    """

    def __init__(self, family: Family, versions: Versions, step: Callable[[], None]) -> None:
        self._versions, self._step = versions, step
        links = family.links
        if versions.confirm and len(family.numbers) > MOST_FULLY_COMPARED:
            links = closer_links(family.numbers, links, versions.read)
        self._links = sorted(links, key=lambda link: link.distance)
        self._keepers = {number: number for number in family.numbers}
        self._held: dict[int, list[int]] = {number: [] for number in family.numbers}
        self._to_keeper = dict.fromkeys(family.numbers, np.eye(3))
        self._judged: dict[tuple[int, int], Judgement | None] = {}
        self._poses = _poses(family.numbers[0], family.links)
        self._sort()

    def copies(self) -> Iterator[Group]:
        for keeper, held in self._held.items():
            relations = {number: self._relation(keeper, number) for number in sorted(held)}
            if group := self._group("copies", keeper, relations):
                yield group

    def edits(self) -> Iterator[Group]:
        """The whole family, behind the keeper with the most pixels."""
        first = min(self._held, key=self._versions.rank)
        others = sorted(self._keepers.keys() - {first})
        if group := self._group("edits", first, {n: self._relation(first, n) for n in others}):
            yield group

    def _sort(self) -> None:
        merged = True
        while merged:
            merged = False
            for link in self._links:
                merged |= self._merge(link.first, link.second, link.mapping)
            if len(self._held) <= MOST_FULLY_COMPARED:
                for a, b in itertools.combinations(list(self._held), 2):
                    merged |= self._merge(a, b, self._between(a, b))
        for keeper in list(self._held):
            self._release_doubtful(keeper)

    def _merge(self, first: int, second: int, mapping: np.ndarray) -> bool:
        """Compare the keepers of two pictures, and say whether one took the other."""
        a, b = self._keepers[first], self._keepers[second]
        if a == b:
            return False
        mapping = self._to_keeper[second] @ mapping @ np.linalg.inv(self._to_keeper[first])
        judgement = self._judge(a, b, mapping)
        if judgement is None or judgement.keeper is None:
            return False
        keeper, spare = (a, b) if judgement.keeper == a else (b, a)
        to_keeper = judgement.mapping if spare < keeper else np.linalg.inv(judgement.mapping)
        for number in [spare, *self._held.pop(spare)]:
            self._keepers[number] = keeper
            self._to_keeper[number] = to_keeper @ self._to_keeper[number]
            self._held[keeper].append(number)
        return True

    def _release_doubtful(self, keeper: int) -> None:
        for number in list(self._held[keeper]):
            judgement = self._judge(number, keeper, self._to_keeper[number])
            if judgement is None or judgement.keeper != keeper:
                self._held[keeper].remove(number)
                self._keepers[number], self._held[number] = number, []

    def _judge(self, a: int, b: int, mapping: np.ndarray) -> Judgement | None:
        """The judgement's first picture is the one with the lower number."""
        if a > b:
            a, b, mapping = b, a, np.linalg.inv(mapping)
        if (a, b) not in self._judged:
            self._step()
            self._judged[a, b] = self._versions.judge(a, b, mapping)
        return self._judged[a, b]

    def _between(self, a: int, b: int) -> np.ndarray:
        return np.linalg.solve(self._poses[b], self._poses[a])

    def _relation(self, first: int, number: int) -> tuple[Relation, bool]:
        """And whether it is confirmed."""
        a, b = sorted((first, number))
        mapping = self._between(a, b)
        judgement = self._judge(a, b, mapping) or self._versions.judge_sketches(a, b, mapping)
        if judgement is None:
            return "edited", False
        return judgement.relations[number > first], judgement.confirmed

    def _group(
        self, kind: Kind, first: int, relations: dict[int, tuple[Relation, bool]]
    ) -> Group | None:
        versions = self._versions
        files_of = versions.files if kind == "copies" else versions.every_file
        if not (own := files_of(first)):
            return None
        best, *twins = own
        related: list[tuple[File, Relation, bool]] = [(twin, "identical", True) for twin in twins]
        related += [(file, *relations[number]) for number in relations for file in files_of(number)]
        # Another name for the first's own file is no spare: deleting it may delete the first.
        others = [other for other in related if other[0].identity != best.identity]
        if not others:
            return None

        def member(file: File, relation: Relation, is_compared: bool) -> Member:
            is_read = versions.confirm and file.entry.key not in versions.unconfirmed
            return member_of(file, relation, is_compared and is_read)

        members = [member(best, "best", True), *itertools.starmap(member, others)]
        spare_bytes = freed_bytes(file for file, _, _ in others) if kind == "copies" else 0
        return Group.of(kind, members, spare_bytes)


def member_of(file: File, relation: Relation, confirmed: bool) -> Member:
    entry = file.entry
    return Member(
        entry.key, relation, entry.size, entry.file_bytes, entry.source, entry.digest, confirmed
    )


def _poses(root: int, links: Sequence[Link]) -> dict[int, np.ndarray]:
    """Each picture's mapping to the root's pixels, over the fewest links."""
    neighbours = defaultdict(list)
    for link in links:
        neighbours[link.second].append((link.first, link.mapping))
        neighbours[link.first].append((link.second, np.linalg.inv(link.mapping)))
    poses, waiting = {root: np.eye(3)}, deque([root])
    while waiting:
        known = waiting.popleft()
        for number, to_known in neighbours[known]:
            if number not in poses:
                poses[number] = poses[known] @ to_known
                waiting.append(number)
    return poses
