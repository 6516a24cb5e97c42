"""Whether the page stays quick and small with 100,000 pictures and 1,000 groups of copies.

    python -m benchmarks.page

It draws small files in pairs, and a real scan finds them. The other entries have no features, and
show the same files. A real `visword serve` and a headless Chromium share the machine.
"""

import argparse
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from itertools import batched, cycle
from pathlib import Path

import numpy as np
import psutil
from PIL import Image
from playwright.sync_api import Page, sync_playwright

from benchmarks.server import serving
from visword import Index
from visword_storage.batch import IMAGES_AT_ONCE, Batch, StoredImage
from visword_storage.postings.records import Encoded

PAGES = 50


def add_pairs(index: Index, folder: Path, groups: int) -> None:
    folder.mkdir()
    random = np.random.default_rng(0)
    for number in range(groups):
        colours = Image.fromarray(random.integers(0, 256, (6, 8, 3), np.uint8))
        colours.resize((160, 120)).save(first := folder / f"{number}.jpg")
        shutil.copy(first, folder / f"{number} copy.jpg")
    index.add(folder)


def add_entries(index: Index, total: int) -> None:
    numbered = zip(range(total - len(index)), cycle(list(index.entries())))
    for some in batched(numbered, IMAGES_AT_ONCE, strict=False):
        entries = (replace(e, key=f"item {n:06}", metadata={"year": n % 100}) for n, e in some)
        images = [StoredImage(entry, Encoded.empty()) for entry in entries]
        index.backend.commit(Batch(images=images, bulk=True))


def seconds(page: Page, action: Callable[[], object]) -> float:
    """Until the view has been drawn anew, and its first picture is there."""
    page.evaluate("() => document.querySelector('#view .card').classList.add('old')")
    started = time.perf_counter()
    action()
    page.wait_for_function(  # a boolean, since a handle to an element would keep its page alive
        "() => !document.querySelector('.old') && !!document.querySelector('#view .card image')"
    )
    return time.perf_counter() - started


def memory(page: Page) -> str:
    session = page.context.new_cdp_session(page)
    session.send("HeapProfiler.collectGarbage")
    heap, nodes = session.send("Runtime.getHeapUsage"), session.send("Memory.getDOMCounters")
    tabs = [
        p for p in psutil.Process().children(True) if "--type=renderer" in " ".join(p.cmdline())
    ]
    largest = max(tab.memory_info().rss for tab in tabs)
    return (
        f"heap {heap['usedSize'] / 1e6:.1f} MB, {nodes['nodes']:,} nodes, "
        f"process {largest / 1e6:.0f} MB"
    )


def leaf(page: Page, what: str, pages: int) -> None:
    times = []
    for number in range(2, pages + 1):
        times.append(seconds(page, lambda: page.dispatch_event("text=Next →", "click")))
        if number in (5, pages):
            print(f"{what}, page {number}: {memory(page)}")
    print(f"{what}: a page in {1000 * statistics.median(times):.0f} ms (median)", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pictures", type=int, default=100_000)
    parser.add_argument("--groups", type=int, default=1000)
    asked = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        Index.create(f"{folder}/page.db", preset="fast") as index,
    ):
        add_pairs(index, Path(folder, "files"), asked.groups)
        with serving(index.path) as (port, _), sync_playwright() as playwright:
            browser = playwright.chromium.launch(
                executable_path=shutil.which("chromium"), args=["--disable-gpu"]
            )
            page = browser.new_page()
            page.set_default_timeout(600_000)
            page.goto(f"http://127.0.0.1:{port}/#groups=0")
            page.click("text=Start the scan")
            page.locator("#spares").wait_for()
            print(page.text_content("#status"))
            leaf(page, "groups", min(PAGES, asked.groups // 20))
            for what, control, state in [
                ("removing", "text=Remove all spares", "attached"),
                ("undoing", "#undo", "detached"),
            ]:
                started = time.perf_counter()
                page.click(control)
                page.locator(".removed").first.wait_for(state=state)
                print(f"{what} all spares: {time.perf_counter() - started:.1f} s", flush=True)

            add_entries(index, asked.pictures)
            seconds(page, lambda: page.click("#to-collection"))
            print(page.text_content("#status"))
            leaf(page, "pictures", PAGES)
            page.fill("#name", "item 07")
            print(f"a name: {1000 * seconds(page, lambda: page.press('#name', 'Enter')):.0f} ms")


if __name__ == "__main__":
    main()
