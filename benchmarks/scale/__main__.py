"""Speed, size and accuracy as an index grows.

The index starts with the mixed benchmark's photos, takes the real distractors, and is then filled
with synthetic images. It is kept, so a later run with a larger --images carries on from it.
"""

import json
from collections.abc import Callable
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
    parser.add_argument("--images", type=int, nargs="*", default=[100_000, 1_000_000])
    parser.add_argument("--distractors", type=Path, nargs="*", default=[], help="real photos")
    parser.add_argument("--queries", type=int, default=300, help="photos to time")
    steps = ["curve", *STEPS]
    parser.add_argument("--steps", nargs="*", choices=steps, default=steps[:-1])
    given = parser.parse_args()

    setup, path = Setup(given.data, given.work, given.queries), given.work / "scale.json"
    setup.shelf.stock(setup.dataset.images)
    found = json.loads(path.read_text()) if path.exists() else {"sizes": {}, "figures": {}}

    def reach(name: str, grow: Callable[..., dict[str, Any]], goal: Any) -> None:
        if name not in found["sizes"]:
            stored = fresh(grow, setup, goal)
            found["figures"] |= {f"{what}, to {name}": value for what, value in stored.items()}
            found["sizes"][name] = fresh(growing.measure, setup) if "curve" in given.steps else {}
            path.write_text(json.dumps(found))

    answers = sorted(set(setup.dataset.database).difference(setup.unrelated))
    reach("the answers alone", growing.add_real, answers)
    reach("the mixed benchmark", growing.add_real, setup.dataset.database)
    if given.distractors:
        reach("real distractors", growing.add_real, images_in(*given.distractors))
    for total in given.images:
        reach(f"synthetic {total:,}", growing.add_synthetic, total)
    for name in given.steps:
        if name in STEPS:
            found["figures"] |= fresh(STEPS[name], setup)
            path.write_text(json.dumps(found))

    if sizes := {name: size for name, size in found["sizes"].items() if size}:
        plot(sizes, given.work / "scale.png")
        rows = [{"with": name} | size for name, size in sizes.items()]
        print(table([{n: v for n, v in row.items() if n != "queries"} for row in rows]), end="\n\n")
    print(table([{"measure": name, "value": value} for name, value in found["figures"].items()]))


if __name__ == "__main__":
    main()
