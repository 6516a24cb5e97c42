"""Speed, size and accuracy as an index grows.

The index starts with the mixed benchmark's photos, takes the real distractors, and is then filled
with synthetic images. A file is kept for each size (27 GB in all), so later runs only measure.
COLMAP is timed at the first size of --images, and the other steps run at the last.
"""

import json
import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from loky import ProcessPoolExecutor

from benchmarks.datasets import images_in
from benchmarks.measuring import arguments, table
from benchmarks.scale import growing
from benchmarks.scale.plots import plot
from benchmarks.scale.setup import Setup
from benchmarks.scale.steps import STEPS


def fresh(step: Callable[..., dict[str, Any]], *given: Any) -> dict[str, Any]:
    """Run in a new process, so that its peak memory and its caches are its own."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(step, *given).result()


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--images", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument(
        "--distractors",
        type=Path,
        nargs="+",
        action="append",
        default=[],
        help="real photos; each use adds a size",
    )
    parser.add_argument("--queries", type=int, default=300, help="photos to time")
    steps = ["curve", *STEPS]
    parser.add_argument("--steps", nargs="*", choices=steps, default=steps)
    given = parser.parse_args()

    setup, report = Setup(given.data, given.work, given.queries, Path()), given.work / "scale.json"
    setup.shelf.stock(setup.photos)
    found = json.loads(report.read_text()) if report.exists() else {"sizes": {}, "figures": {}}
    answers = sorted(set(setup.dataset.database).difference(setup.unrelated))
    stages = [
        ("answers", growing.add_real, answers),
        ("mixed", growing.add_real, setup.dataset.database),
        *(
            (f"real-{number}", growing.add_real, images_in(*folders))
            for number, folders in enumerate(given.distractors, 1)
        ),
        *((f"synthetic-{total}", growing.add_synthetic, total) for total in given.images),
    ]
    built: dict[str, Setup] = {}
    for name, grow, goal in stages:
        path = given.work / f"scale-{name}.db"
        if not path.exists():
            growing_path = path.with_suffix(".part")
            if built and not growing_path.exists():
                shutil.copy(setup.path, growing_path)
            stored = fresh(grow, replace(setup, path=growing_path), goal)
            found["figures"] |= {f"{what}, {name}": value for what, value in stored.items()}
            report.write_text(json.dumps(found))
            growing_path.rename(path)
        built[name] = setup = replace(setup, path=path)

    for step in given.steps:
        if step == "curve":
            found["sizes"] = {name: fresh(growing.measure, stage) for name, stage in built.items()}
        else:
            on = built[f"synthetic-{given.images[0]}"] if step == "beside_colmap" else setup
            found["figures"] |= fresh(STEPS[step], on)
        report.write_text(json.dumps(found))

    if sizes := found["sizes"]:
        plot(sizes, given.work / "scale.png")
        rows = [{"with": name} | size for name, size in sizes.items()]
        print(table([{n: v for n, v in row.items() if n != "queries"} for row in rows]), end="\n\n")
    print(table([{"measure": name, "value": value} for name, value in found["figures"].items()]))


if __name__ == "__main__":
    main()
