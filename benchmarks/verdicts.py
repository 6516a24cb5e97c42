"""How often verdicts are right: matches, outlines, copies and shared watermarks."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

import visword
from benchmarks import datasets, edits
from benchmarks.datasets import Dataset, Query, Task
from benchmarks.measuring import arguments, table
from visword.matching.verification import project

Row = tuple[str, float]
EDITED_PHOTOS = 300
STAMPED_PHOTOS = 40


def matches(index: visword.Index, dataset: Dataset) -> Iterator[Row]:
    objects, _, covers, buildings = dataset.tasks
    found = _matches_of(index, covers)
    right = [any(hit.key in query.relevant for hit in hits) for query, hits in found]
    yield "DVD queries whose cover is a match, %", 100 * np.mean(right)
    alone = [(query, hits) for query, hits in found if "_palm" not in query.image]
    wrong = [any(hit.key not in query.relevant for hit in hits) for query, hits in alone]
    yield "DVD queries, not `_palm`, with any other match, %", 100 * np.mean(wrong)

    found = _matches_of(index, buildings)
    right = [any(hit.key in query.relevant for hit in hits) for query, hits in found]
    yield "Landmarks queries whose building is a match, %", 100 * np.mean(right)

    found = _matches_of(index, objects)
    others = [(query, hit) for query, hits in found for hit in hits if hit.key != query.image]
    views = [hit for query, hit in others if hit.key in query.relevant]
    yield "UKBench's other views that match, %", 100 * len(views) / (3 * len(found))
    yield "of those, marked `copy`", sum(hit.copy for hit in views)
    yield "UKBench's matches with anything else", len(others) - len(views)

    by_key = [index.search_key(query.image).matches for query, _ in found]
    by_file = {(query.image, hit.key, hit.inliers) for query, hit in others}
    pairs = zip(found, by_key, strict=True)
    differing = by_file ^ {
        (q.image, hit.key, hit.inliers) for (q, _), hits in pairs for hit in hits
    }
    yield "UKBench's matches that differ between a file and its key", len(differing)


def _matches_of(index: visword.Index, task: Task) -> list[tuple[Query, list[visword.Hit]]]:
    answers = index.search_many([query.image for query in task.queries])
    return [(query, found.matches) for query, found in zip(task.queries, answers, strict=True)]


def outlines(folder: Path) -> Iterator[Row]:
    errors = []
    for first in sorted(folder.glob("*/img1.*")):
        for view in (2, 3):
            hit = visword.compare(first, first.with_stem(f"img{view}"))
            width, height = Image.open(first).size
            corners = np.array([(0, 0), (width, 0), (width, height), (0, height)]) - 0.5
            truth = np.loadtxt(first.with_name(f"H1to{view}p"))
            expected = project(truth / truth[2, 2], corners) + 0.5
            miss = np.linalg.norm(hit.outline - expected, axis=1).mean() if hit.match else np.inf
            errors.append(100 * miss / np.hypot(width, height))
    yield "outline: median corner error, % of the diagonal", float(np.median(errors))
    yield "outline: the worst pair's", float(np.max(errors))


def copies(index: visword.Index, photos: list[str], backgrounds: list[str]) -> Iterator[Row]:
    random = np.random.default_rng(0)
    ways = {
        "JPEG quality 20": edits.recompressed,
        "a third of the size": edits.shrunk,
        "cropped to 40%": lambda picture: edits.cropped(picture, random),
        "turned 30 degrees": edits.turned,
        "mirrored": ImageOps.mirror,
        "captioned": edits.captioned,
        "pasted small": lambda p: edits.pasted(p, _rgb(random.choice(backgrounds)), random),
    }
    sources = random.choice(photos, min(EDITED_PHOTOS, len(photos)), replace=False)
    names = np.resize(list(ways), len(sources))
    edited = (np.asarray(ways[name](_rgb(key))) for name, key in zip(names, sources, strict=True))
    answers = list(zip(index.search_many(edited, 1, mirror=True), sources, strict=True))
    first = np.array([bool(hits) and hits[0].key == source for hits, source in answers])
    marked = first & [bool(hits) and (hits[0].copy or hits[0].edited) for hits, _ in answers]
    yield "edited photos that find their source first, %", 100 * first.mean()
    yield "the same, `copy` or `edited`, %", 100 * marked.mean()
    for name in ways:
        yield f"- {name}: first, %", 100 * first[names == name].mean()
        yield f"- {name}: `copy` or `edited`, %", 100 * marked[names == name].mean()


def watermarks(photos: list[str]) -> Iterator[Row]:
    for stamp in (edits.stamped, edits.captioned, edits.watermarked):
        pictures = {key: np.asarray(stamp(_rgb(key))) for key in photos[:STAMPED_PHOTOS]}
        with tempfile.TemporaryDirectory() as folder, visword.Index.create(f"{folder}/i") as index:
            index.put_many(pictures.items())
            wrong = sum(
                len(r.matches) - 1 for r in index.search_many(pictures.values(), len(index))
            )
            pairs = len(index) * (len(index) - 1)
            yield f"unrelated pairs, {stamp.__name__} alike, that match, %", 100 * wrong / pairs
            if stamp is edits.stamped:
                found = index.search(edits.logo(), len(index)).matches
                yield "stamped photos that the logo matches, %", 100 * len(found) / len(index)


def _rgb(path: str) -> Image.Image:
    return Image.open(path).convert("RGB")


def main() -> None:
    given = arguments(__doc__).parse_args()
    dataset, path = datasets.mixed(given.data), given.work / "mixed-files-default.db"
    photos = datasets.images_in(given.data / "photos")
    backgrounds = datasets.images_in(given.data / "landmarks" / "query")
    given.work.mkdir(parents=True, exist_ok=True)
    with visword.Index.open(path) if path.exists() else visword.Index.create(path) as index:
        index.add(dataset.database)
        rows = [*matches(index, dataset), *outlines(given.data / "affine")]
        rows += [*copies(index, photos, backgrounds), *watermarks(photos)]
    print(table([{"measure": name, "value": float(value)} for name, value in rows]))


if __name__ == "__main__":
    main()
