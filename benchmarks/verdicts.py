"""How often verdicts are right: matches, outlines, copies and shared watermarks."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

import visword
from benchmarks import datasets, edits
from benchmarks.datasets import Dataset
from benchmarks.measuring import arguments, filled, milliseconds, table
from benchmarks.shelf import Shelf
from visword.matching.verification import project
from visword.presets import PRESETS
from visword.threads import streamed

Row = tuple[str, float]
EDITED_PHOTOS = 300
STAMPED_PHOTOS = 40


def matches(index: visword.Index, shelf: Shelf, dataset: Dataset) -> Iterator[Row]:
    objects, _, covers, _ = dataset.tasks
    found = list(streamed(lambda q: (q, index.search(shelf.get(q.image)).matches), covers.queries))
    right = [any(hit.key in query.relevant for hit in hits) for query, hits in found]
    yield "DVD queries whose cover is a match, %", 100 * np.mean(right)
    alone = [(query, hits) for query, hits in found if "_palm" not in query.image]
    wrong = [any(hit.key not in query.relevant for hit in hits) for query, hits in alone]
    yield "DVD queries, not `_palm`, with any other match, %", 100 * np.mean(wrong)

    found = list(streamed(lambda q: (q, index.search(shelf.get(q.image)).matches), objects.queries))
    views = [h for q, hits in found for h in hits if h.key in q.relevant and h.key != q.image]
    yield "UKBench's other views that match, %", 100 * len(views) / (3 * len(found))
    yield "the same, marked `copy`, %", 100 * sum(hit.copy for hit in views) / (3 * len(found))

    queries = [shelf.get(query.image) for query in covers.queries[::4]]
    times = [[milliseconds(index.search, q, verify=v) for v in (True, False)] for q in queries]
    yield "ms that verifying 100 candidates adds", float(np.median(-np.diff(times)))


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
    marked = first & [bool(hits) and hits[0].copy for hits, _ in answers]
    yield "edited photos that find their source first, %", 100 * first.mean()
    yield "the same, marked `copy`, %", 100 * marked.mean()
    for name in ways:
        yield f"- {name}: first, %", 100 * first[names == name].mean()
        yield f"- {name}: marked `copy`, %", 100 * marked[names == name].mean()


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
    dataset, shelf = datasets.mixed(given.data), Shelf(given.work, PRESETS["default"].extraction)
    photos = datasets.images_in(given.data / "photos")
    backgrounds = datasets.images_in(given.data / "landmarks" / "query")
    shelf.stock(dataset.images)
    with filled(given.work / "mixed-default.db", shelf, dataset.database) as index:
        rows = [*matches(index, shelf, dataset), *outlines(given.data / "affine")]
        rows += [*copies(index, photos, backgrounds), *watermarks(photos)]
    print(table([{"measure": name, "value": float(value)} for name, value in rows]))


if __name__ == "__main__":
    main()
