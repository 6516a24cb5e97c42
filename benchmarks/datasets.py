"""Folders of images with right answers, and the measure that goes with each layout."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from visword.errors import OptionError
from visword.sources.files import ImageFile, canonical, find_files
from visword.sources.tables import read_csv


@dataclass(frozen=True)
class Query:
    image: str
    relevant: frozenset[str]
    ignored: frozenset[str] = frozenset()  # neither right nor wrong
    region: tuple[float, float, float, float] | None = None


Measure = Callable[[list[bool], int], float]  # whether each result is right, and how many could be


@dataclass(frozen=True)
class Task:
    name: str
    queries: list[Query]
    measure: Measure
    depth: int | None  # results that the measure looks at; None for all

    def score(self, rankings: Iterable[Sequence[str]]) -> float:
        values = []
        for query, keys in zip(self.queries, rankings, strict=True):
            right = [key in query.relevant for key in keys if key not in query.ignored]
            values.append(self.measure(right[: self.depth], len(query.relevant)))
        return float(np.mean(values))


@dataclass(frozen=True)
class Dataset:
    database: list[str]
    tasks: list[Task] = field(default_factory=list)

    @property
    def images(self) -> list[str]:
        queries = [query.image for task in self.tasks for query in task.queries]
        return list(dict.fromkeys(self.database + queries))


def count_right(right: list[bool], relevant: int) -> float:
    return sum(right)


def average_precision(right: list[bool], relevant: int) -> float:
    ranks = np.flatnonzero(right)
    return float(((np.arange(len(ranks)) + 1) / (ranks + 1)).sum() / relevant)


def trapezoid_precision(right: list[bool], relevant: int) -> float:
    """The area under the precision-recall curve, as the Holidays and Oxford kits compute it."""
    ranks = np.flatnonzero(right)
    found = np.arange(len(ranks))
    before = np.where(ranks > 0, found / np.maximum(ranks, 1), 1)
    return float(((before + (found + 1) / (ranks + 1)) / 2).sum() / relevant)


def images_in(*folders: Path) -> list[str]:
    return [file.source for file in find_files(folders) if isinstance(file, ImageFile)]


def _groups(images: list[str], label: Callable[[Path], object]) -> dict[str, frozenset[str]]:
    members = defaultdict(set)
    for image in images:
        members[label(Path(image))].add(image)
    return {image: frozenset(group) for group in members.values() for image in group}


def _others(groups: dict[str, frozenset[str]], images: Iterable[str]) -> list[Query]:
    return [Query(i, groups[i] - {i}, frozenset({i})) for i in images if len(groups[i]) > 1]


def ukbench(folder: Path) -> Dataset:
    images = images_in(folder)
    groups = _groups(images, lambda path: int(path.stem.removeprefix("ukbench")) // 4)
    return Dataset(images, [Task("N-S", [Query(i, groups[i]) for i in images], count_right, 4)])


def holidays(
    folder: Path, measure: Measure = trapezoid_precision, depth: int | None = None
) -> Dataset:
    images = images_in(folder)
    groups = _groups(images, lambda path: path.stem[:4])
    queries = _others(groups, (image for image in images if Path(image).stem.endswith("00")))
    return Dataset(images, [Task("Holidays mAP", queries, measure, depth)])


def _references(folder: Path, name: str) -> Dataset:
    covers = {Path(image).stem[:3]: image for image in images_in(folder / "reference")}
    photos = images_in(folder / "query")
    queries = [Query(photo, frozenset({covers[Path(photo).stem[:3]]})) for photo in photos]
    return Dataset(list(covers.values()), [Task(name, queries, count_right, 1)])


def mixed(folder: Path) -> Dataset:
    parts = [
        ukbench(folder / "ukbench"),
        holidays(folder / "holidays", average_precision, 100),
        _references(folder / "dvd", "DVD top-1"),
        _references(folder / "landmarks", "Landmarks top-1"),
        Dataset(images_in(folder / "photos")),
    ]
    database = [image for part in parts for image in part.database]
    return Dataset(database, [task for part in parts for task in part.tasks])


def oxford(folder: Path) -> Dataset:
    """Images, and `NAME_query.txt`, `_good`, `_ok` and `_junk`, anywhere under one folder."""
    images = {Path(image).stem: image for image in images_in(folder)}
    queries = []
    for path in sorted(folder.rglob("*_query.txt")):

        def listed(*kinds: str, path: Path = path) -> frozenset[str]:
            files = (path.with_name(path.name.replace("_query.", f"_{kind}.")) for kind in kinds)
            names = [name for file in files for name in file.read_text("utf-8-sig").split()]
            return frozenset(images.get(name, name) for name in names)

        name, *box = path.read_text("utf-8-sig").split()
        left, top, right, bottom = map(float, box)
        if (image := images.get(name.removeprefix("oxc1_"))) is None:
            raise OptionError(f"{path} names the image {name}, which is not under {folder}")
        region = (left, top, right - left, bottom - top)
        queries.append(Query(image, listed("good", "ok"), listed("junk"), region))
    return Dataset(list(images.values()), [Task("Oxford mAP", queries, trapezoid_precision, None)])


def folders(folder: Path) -> Dataset:
    """A folder for each object. Every image is a query for the others in its folder."""
    images, root = images_in(folder), canonical(folder)
    groups = _groups(images, lambda path: path if str(path.parent) == root else path.parent)
    return Dataset(images, [Task("mAP", _others(groups, images), average_precision, 100)])


def listed(table: Path) -> Dataset:
    """A CSV of `query,relevant` paths. The database is its folder, less images that only ask."""
    answers = defaultdict(set)
    for line, row in read_csv(table, ["query", "relevant"]):
        query, relevant = (canonical(table.parent / row[name]) for name in ("query", "relevant"))
        for path in (query, relevant):
            if not Path(path).is_file():
                raise OptionError(f"{table}, line {line}: there is no file {path}")
        answers[query].add(relevant)
    wanted = set().union(*answers.values())
    database = sorted(wanted | set(images_in(table.parent)).difference(answers))
    queries = [
        Query(query, frozenset(right), frozenset({query} - right))
        for query, right in answers.items()
    ]
    return Dataset(database, [Task("mAP", queries, average_precision, 100)])


LAYOUTS: dict[str, Callable[[Path], Dataset]] = {
    "mixed": mixed,
    "folders": folders,
    "csv": listed,
    "ukbench": ukbench,
    "holidays": holidays,
    "oxford": oxford,
}


def layout_of(path: Path) -> str:
    if path.is_file():
        return "csv"
    if all((path / part).is_dir() for part in ("ukbench", "holidays", "dvd", "landmarks")):
        return "mixed"
    if any(path.rglob("*_query.txt")):
        return "oxford"
    images = [Path(image) for image in images_in(path)]
    flat = len({image.parent for image in images}) == 1
    for name, pattern in (("ukbench", r"ukbench\d{5}"), ("holidays", r"1\d{5}")):
        if flat and all(re.fullmatch(pattern, image.stem) for image in images):
            return name
    return "folders"


def load(path: Path, layout: str | None = None) -> Dataset:
    dataset = LAYOUTS[layout or layout_of(path)](path)
    if not all(task.queries for task in dataset.tasks):
        raise OptionError(f"found no queries with right answers in {path}; see --help for layouts")
    return dataset
