"""Folders of images with right answers, and the measure that goes with each layout."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from visword.errors import OptionError
from visword.evaluation.answers import asking_for_others, grouped, images_in, is_file, read_answers
from visword.evaluation.measures import (
    DEPTH,
    Measure,
    Query,
    Task,
    average_precision,
    count_right,
    trapezoid_precision,
)


@dataclass(frozen=True)
class Dataset:
    database: list[str]
    tasks: list[Task] = field(default_factory=list)

    @property
    def images(self) -> list[str]:
        queries = [query.image for task in self.tasks for query in task.queries]
        return list(dict.fromkeys(self.database + queries))


def ukbench(folder: Path) -> Dataset:
    images = images_in(folder)
    groups = grouped(images, lambda path: int(path.stem.removeprefix("ukbench")) // 4)
    return Dataset(images, [Task("N-S", [Query(i, groups[i]) for i in images], count_right, 4)])


def holidays(
    folder: Path, measure: Measure = trapezoid_precision, depth: int | None = None
) -> Dataset:
    images = images_in(folder)
    groups = grouped(images, lambda path: path.stem[:4])
    queries = asking_for_others(
        groups, (image for image in images if Path(image).stem.endswith("00"))
    )
    return Dataset(images, [Task("Holidays mAP", queries, measure, depth)])


def _references(folder: Path, name: str) -> Dataset:
    covers = {Path(image).stem[:3]: image for image in images_in(folder / "reference")}
    photos = images_in(folder / "query")
    queries = [Query(photo, frozenset({covers[Path(photo).stem[:3]]})) for photo in photos]
    return Dataset(list(covers.values()), [Task(name, queries, count_right, 1)])


def mixed(folder: Path) -> Dataset:
    parts = [
        ukbench(folder / "ukbench"),
        holidays(folder / "holidays", average_precision, DEPTH),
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


class _Files:
    """Any file may be an answer, since the database is made to hold them all."""

    def __contains__(self, name: str) -> bool:
        return is_file(name)


def _mean_precision(answers: Path) -> tuple[list[Query], list[Task]]:
    queries = read_answers(answers, _Files())
    answered = [query for query in queries if query.relevant]
    return queries, [Task("mAP", answered, average_precision, DEPTH)]


def folders(folder: Path) -> Dataset:
    """A folder for each object. Every image is a query for the others in its folder."""
    return Dataset(images_in(folder), _mean_precision(folder)[1])


def listed(table: Path) -> Dataset:
    """A CSV of `query,relevant` paths. The database is its folder, less images that only ask."""
    queries, tasks = _mean_precision(table)
    wanted = {image for query in queries for image in query.relevant}
    others = set(images_in(table.parent)).difference(query.image for query in queries)
    return Dataset(sorted(wanted | others), tasks)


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
