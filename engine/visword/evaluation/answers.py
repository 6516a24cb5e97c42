"""Reading right answers: a CSV file of `query,relevant`, or a folder for each object."""

import os
from collections import defaultdict
from collections.abc import Callable, Container, Hashable, Iterable
from pathlib import Path

from visword.errors import ManifestError
from visword.evaluation.measures import Query
from visword.evaluation.names import FIRST_PAGE
from visword.sources.files import find_files
from visword.sources.manifest import source_named
from visword.sources.names import ImageFile, PathInput, canonical
from visword.sources.tables import problem, read_csv
from visword_storage.catalogue.entries import LATER_PICTURE

type Groups = dict[str, frozenset[str]]  # by image, all that show its object


def read_answers(path: PathInput, stored: Container[str]) -> list[Query]:
    """There is at least one query, and every right answer is among the `stored` names."""
    queries = _from_folders(path, stored) if os.path.isdir(path) else _from_table(path, stored)
    if not queries:
        raise ManifestError(
            f"{os.fspath(path)} has no query; give a CSV file of query,relevant rows, or a folder "
            "with a folder of two or more images for each object"
        )
    return queries


def is_file(name: str) -> bool:
    """Whether a query is a file to read. If not, it is a key."""
    return os.path.isabs(name) and os.path.isfile(name)


def images_in(*folders: PathInput) -> list[str]:
    return [file.source for file in find_files(folders) if isinstance(file, ImageFile)]


def grouped(images: Iterable[str], label: Callable[[Path], Hashable]) -> Groups:
    members = defaultdict(set)
    for image in images:
        members[label(Path(image))].add(image)
    return {image: group for group in map(frozenset, members.values()) for image in group}


def asking_for_others(groups: Groups, images: Iterable[str]) -> list[Query]:
    """A query for each of these images that is not alone in its group."""
    return [Query(i, groups[i] - {i}, frozenset({i})) for i in images if len(groups[i]) > 1]


def _from_folders(path: PathInput, stored: Container[str]) -> list[Query]:
    images, root = images_in(path), Path(canonical(path))
    groups = grouped(images, lambda image: image if image.parent == root else image.parent)
    queries = asking_for_others(groups, images)
    for query in queries:
        if query.image not in stored:
            raise ManifestError(f"{query.image} is not in the index; add {os.fspath(path)} first")
    return queries


def _from_table(path: PathInput, stored: Container[str]) -> list[Query]:
    table, origin = os.fspath(path), os.path.abspath(path)
    answers: dict[str, set[str]] = {}
    for line, row in read_csv(origin, ["query"], ["relevant"]):
        if "relevant" not in row:
            raise ManifestError(f"{table} needs the columns 'query' and 'relevant'")
        try:
            query = _query(row["query"], origin, stored)
            right = {_answer(row["relevant"], origin, stored)} if row["relevant"] else set()
        except ValueError as error:
            raise problem(table, line, str(error)) from None
        if query in answers and bool(answers[query]) != bool(right):
            what = f"{row['query']!r} has both an answer and an empty one; delete one of the rows"
            raise problem(table, line, what)
        answers.setdefault(query, set()).update(right)
    return [
        Query(query, frozenset(right), frozenset({query} - right))
        for query, right in answers.items()
    ]


def _query(typed: str, origin: str, stored: Container[str]) -> str:
    name = typed.removesuffix(FIRST_PAGE)  # which is what a file searches with
    path = _as_path(name, origin)
    if is_file(path):
        return path
    for key in name, path:
        if key in stored:
            return key
    raise ValueError(f"the query {typed!r} is neither a key of the index nor a file at {path}")


def _answer(typed: str, origin: str, stored: Container[str]) -> str:
    path = _as_path(typed, origin)
    for name in typed, path:
        if name in stored:
            return name
    if is_file(path):
        raise ValueError(f"the answer {typed!r} is not in the index; add {path}")
    raise ValueError(f"the answer {typed!r} is neither a key of the index nor a file at {path}")


def _as_path(typed: str, origin: str) -> str:
    """Paths start from the table's folder, and may name a page of the file."""
    file = LATER_PICTURE.sub("", typed)
    return source_named(origin, file) + typed.removeprefix(file)
