"""How the time of `duplicates` grows: python -m benchmarks.cases.growth PHOTOS WORK.

It draws pages of text and screenshots of one form, and takes photos from a folder. Every tenth
picture also gets a smaller copy. Times are seconds of CPU, once the kernels are loaded.
"""

import argparse
import random
import time
from collections.abc import Callable
from pathlib import Path
from pydoc_data.topics import topics

from PIL import Image, ImageDraw, ImageFont

import visword
from benchmarks.cases.duplicates import peer_groups, score

WORDS = [word for name in sorted(topics) for word in topics[name].split() if word.isalpha()]


def page(number: int) -> Image.Image:
    chance, paper = random.Random(number), Image.new("L", (827, 1169), 255)
    font = ImageFont.load_default(18)
    for y in range(80, 1090, 27):
        line = " ".join(chance.choices(WORDS, k=20))[:72]
        ImageDraw.Draw(paper).text((80, y), line, font=font)
    return paper


def form(number: int) -> Image.Image:
    """Screenshots that differ in one amount, and in nothing else."""
    fixed, shot = random.Random(0), Image.new("RGB", (540, 960), "white")
    pen, font = ImageDraw.Draw(shot), ImageFont.load_default(26)
    pen.rectangle((0, 0, 540, 120), "teal")
    pen.text((160, 240), f"Sent {1000 + number}.50", "black", font)
    for y in range(380, 900, 64):
        pen.text((30, y), " ".join(fixed.choices(WORDS, k=5)), "gray", font)
    return shot


def draw(folder: Path, picture: Callable[[int], Image.Image], count: int) -> None:
    folder.mkdir(parents=True)
    for number in range(count):
        best = picture(number)
        best.save(folder / f"{number}__best.jpg", quality=90)
        if number % 10 == 0:
            size = best.width * 3 // 4, best.height * 3 // 4
            best.resize(size, Image.Resampling.LANCZOS).save(folder / f"{number}__small.jpg")


def measure(folder: Path) -> str:
    path = folder.with_suffix(".db")
    with visword.Index.open(path) if path.exists() else visword.Index.create(path) as index:
        index.add(folder, progress=False)
        list(index.duplicates(prefix=str(folder / "0__"), progress=False))
        start = linked = time.process_time()

        def watch(done: int, total: int | None) -> None:
            nonlocal linked
            if scan.status.stage != "Confirming":
                linked = time.process_time()

        scan = index.duplicates(progress=watch)
        groups = list(scan)
        return f"{score(folder, groups)} | {linked - start:.2f} | {time.process_time() - start:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("work", type=Path, help="a folder for pictures and indexes, kept for reuse")
    parser.add_argument("--sizes", type=int, nargs="+", default=[20, 200])
    parser.add_argument("--only", nargs="+", metavar="KIND")
    parser.add_argument("--peer", metavar="PYTHON", help="time imagededup instead, by the clock")
    asked = parser.parse_args()
    photos = sorted(asked.photos.glob("*.jpg"))
    kinds = {"photos": lambda n: Image.open(photos[n]).convert("RGB"), "text": page, "form": form}
    print("| kind | pictures | lost | found | led | before the files | in all |")
    print("| --- " * 7 + "|")
    for kind in asked.only or kinds:
        for count in asked.sizes:
            folder = asked.work.resolve() / f"{kind}{count}"
            if not folder.exists():
                draw(folder, kinds[kind], count)
            if asked.peer:
                groups, seconds = peer_groups(asked.peer, folder)
                row = f"{score(folder, groups)} | | {seconds:.2f}"
            else:
                row = measure(folder)
            print(f"| {kind} | {count} | {row} |", flush=True)


if __name__ == "__main__":
    main()
