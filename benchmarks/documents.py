"""Books and films: whether a photo finds its page and a screenshot its time, and the speed.

The book is typeset from Python's own help texts, and again scanned. The film pans and zooms over
the photos. Speeds are for one core, from the CPU time of this process and all that it starts.
"""

import io
import itertools
import re
import tempfile
import textwrap
from collections.abc import Callable, Iterator
from pathlib import Path
from pydoc_data.topics import topics

import av
import cv2
import numpy as np
import psutil
from PIL import Image, ImageOps

from benchmarks.measuring import arguments, table
from visword import Index
from visword.features.extract import decode_for
from visword.images.contents import pictures, spans
from visword.images.decode import decode
from visword.images.given import PictureIn
from visword.presets import PRESETS

LINES_A_PAGE, LETTERS_A_LINE = 44, 84
FRAME, RATE = (1280, 720), 25
SCREENSHOTS = 60
TOLERATED_SECONDS = 2


def typeset(pages: int) -> bytes:
    """A PDF of prose in one font. Sentences are shuffled, so that no two pages are the same."""
    words = re.findall(r"[A-Za-z]+[,.]?", " ".join(topics.values()))
    sentences = list(dict.fromkeys(" ".join(words).split(". ")))
    random = np.random.default_rng(0)
    drawn = (sentences[i] for _ in itertools.count() for i in random.permutation(len(sentences)))
    lines = (
        line
        for paragraph in itertools.batched(drawn, 6, strict=False)
        for line in textwrap.wrap(". ".join(paragraph), LETTERS_A_LINE)
    )
    kids = " ".join(f"{4 + 2 * page} 0 R" for page in range(pages))
    fonts = "<</Font<</F 3 0 R>>>>"
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        f"<</Type/Pages/Kids[{kids}]/Count {pages}/MediaBox[0 0 595 842]>>",
        "<</Type/Font/Subtype/Type1/BaseFont/Times-Roman>>",
    ]
    for page in range(pages):
        text = "".join(f"({line})'" for line in itertools.islice(lines, LINES_A_PAGE))
        content = f"BT /F 13 Tf 16 TL 60 785 Td {text} ET"
        objects += [
            f"<</Type/Page/Parent 2 0 R/Resources{fonts}/Contents {5 + 2 * page} 0 R>>",
            f"<</Length {len(content)}>>stream\n{content}\nendstream",
        ]
    parts = ["%PDF-1.4\n", *(f"{n} 0 obj\n{each}\nendobj\n" for n, each in enumerate(objects, 1))]
    *starts, end = itertools.accumulate(map(len, parts))
    places = "".join(f"{start:010} 00000 n \n" for start in starts)
    count = len(objects) + 1
    parts += [f"xref\n0 {count}\n0000000000 65535 f \n{places}"]
    parts += [f"trailer<</Root 1 0 R/Size {count}>>\nstartxref\n{end}\n%%EOF\n"]
    return "".join(parts).encode()


def page_image(book: Path, page: int) -> Image.Image:
    """At 200 dots an inch."""
    return Image.fromarray(decode(PictureIn(book, page), area=1654 * 2339).pixels)


def photographed(page: Image.Image, backdrop: Path, random: np.random.Generator) -> bytes:
    """A page on a table, at an angle, under uneven light, a little blurred and noisy."""
    size = np.array([1536, 2048])
    corners = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
    seen = (0.1 + 0.8 * corners + random.uniform(-0.06, 0.06, (4, 2))) * size
    mapping = cv2.getPerspectiveTransform(np.float32(corners * page.size), np.float32(seen))
    scene = np.array(Image.open(backdrop).convert("L").resize(size.tolist()))
    cv2.warpPerspective(np.asarray(page), mapping, size, scene, borderMode=cv2.BORDER_TRANSPARENT)
    light = np.linspace(0.65, 0.9, size[0])
    lit = 20 + cv2.GaussianBlur(scene, (0, 0), 1.3) * light + random.normal(0, 4, scene.shape)
    return jpeg(Image.fromarray(lit.clip(0, 255).astype(np.uint8)))


def jpeg(image: Image.Image) -> bytes:
    stream = io.BytesIO()
    image.save(stream, "JPEG", quality=85)
    return stream.getvalue()


def film_frames(photos: list[Path]) -> Iterator[np.ndarray]:
    """Shots of 2 to 10 s, in each of which the view drifts and zooms at a speed of its own."""
    random = np.random.default_rng(0)
    for photo in photos:
        scene = np.asarray(ImageOps.fit(Image.open(photo).convert("RGB"), FRAME))
        zooms, lefts, tops = random.uniform(1.1, 1.9, 2), random.random(2), random.random(2)
        steps = int(random.uniform(2, 10) * RATE)
        for zoom, x, y in np.linspace(*np.transpose([zooms, lefts, tops]), steps):
            shift = (1 - zoom) * np.array(FRAME) * (x, y)
            yield cv2.warpAffine(scene, np.c_[zoom * np.eye(2), shift], FRAME)


def write_film(path: Path, photos: list[Path]) -> None:
    with av.open(path, "w") as file:
        track = file.add_stream("libx264", rate=RATE, options={"preset": "veryfast"})
        track.cctx.width, track.cctx.height = FRAME
        for pixels in film_frames(photos):
            file.mux(track.encode(av.VideoFrame.from_ndarray(pixels)))
        file.mux(track.encode())


def cpu_seconds(call: Callable[[], object]) -> float:
    def used() -> float:
        everyone = [psutil.Process(), *psutil.Process().children(recursive=True)]
        return sum(sum(process.cpu_times()[:4]) for process in everyone)

    before = used()
    call()
    return used() - before


def decode_pages(book: Path, preset: str) -> None:
    for span in spans(book):
        for _, canvas in pictures(book, span):
            decode_for(PRESETS[preset].extraction, canvas, None)


def decode_film(film: Path) -> None:
    with av.open(film) as file:
        file.streams.video[0].cctx.thread_count = 1
        for _ in file.decode(video=0):
            pass


def book_row(book: Path, preset: str, photos: dict[int, bytes], index: Index) -> dict[str, object]:
    adding = cpu_seconds(lambda: index.add(book))
    decoding = cpu_seconds(lambda: decode_pages(book, preset))
    found = {
        page: [hit.page for hit in index.search(each).matches] for page, each in photos.items()
    }
    right = sum(pages[:1] == [page] for page, pages in found.items())
    return {
        "file": book.name,
        "preset": preset,
        "pages a second": len(index) / adding,
        "decoding alone": len(index) / decoding,
        "first is right": f"{right} of {len(found)}",
        "wrong matches": sum(len(set(pages) - {page}) for page, pages in found.items()),
    }


def film_row(film: Path, index: Index) -> dict[str, object]:
    with av.open(film) as file:
        seconds = file.duration / av.time_base
    adding = cpu_seconds(lambda: index.add(film, video=True))
    errors = []
    for time in np.random.default_rng(0).uniform(0, seconds - 0.1, SCREENSHOTS):
        screenshot = Image.fromarray(decode(PictureIn(film, time=time), colour=True).pixels)
        matches = index.search(jpeg(screenshot)).matches
        errors.append(abs(matches[0].time - time) if matches else np.inf)
    return {
        "file": film.name,
        "seconds": seconds,
        "frames kept": len(index),
        "seconds a second": seconds / adding,
        "decoding alone": seconds / cpu_seconds(lambda: decode_film(film)),
        "within 2 s": f"{np.sum(np.array(errors) <= TOLERATED_SECONDS)} of {SCREENSHOTS}",
        "median error": float(np.median(errors)),
    }


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--pages", type=int, default=100)
    parser.add_argument("--shots", type=int, default=20)
    parser.add_argument("--presets", nargs="*", choices=PRESETS, default=["default", "detailed"])
    parser.add_argument("--films", nargs="*", type=Path, default=[], help="more videos to try")
    given = parser.parse_args()

    given.work.mkdir(parents=True, exist_ok=True)
    photos = sorted((given.data / "photos").glob("*.jpg"))
    book, scan = (given.work / f"{name}-{given.pages}.pdf" for name in ("typeset", "scanned"))
    film = given.work / f"film-{given.shots}.mp4"
    book.write_bytes(typeset(given.pages))
    if not scan.exists():
        first, *others = (page_image(book, page + 1) for page in range(given.pages))
        first.save(scan, save_all=True, append_images=others, resolution=200)
    if not film.exists():
        write_film(film, photos[: given.shots])

    random = np.random.default_rng(0)
    asked = range(7, given.pages + 1, 10)
    queries = {page: photographed(page_image(book, page), photos[page], random) for page in asked}
    books, films = [], []
    with tempfile.TemporaryDirectory() as folder:
        paths = (Path(folder, f"{number}.db") for number in itertools.count())
        with Index.create(next(paths)) as index:  # starts the workers, and loads their kernels
            index.add(photos[:16])
        for file, preset in itertools.product((book, scan), given.presets):
            with Index.create(next(paths), preset=preset) as index:
                books.append(book_row(file, preset, queries, index))
        for file in (film, *given.films):
            with Index.create(next(paths)) as index:
                films.append(film_row(file, index))
    print(table(books), table(films), sep="\n\n")


if __name__ == "__main__":
    main()
