"""Time against postings walked, and time and accuracy against the size of the index."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

MEASURES = {"N-S": 4, "Holidays mAP": 1, "DVD top-1": 1, "Landmarks top-1": 1}  # and their best


def plot(sizes: dict[str, dict[str, Any]], path: Path) -> None:
    figure = Figure((13, 4), layout="constrained")
    walk, speed, quality = figure.subplots(1, 3)
    for size in sizes.values():
        postings, times = np.transpose(size["queries"])
        walk.scatter(postings, times, 5, alpha=0.5, label=f"{size['images']:,} images")
    walk.set(xscale="log", xlabel="postings walked", ylabel="ms for one query", ylim=0)
    walk.legend(markerscale=3)

    images = [size["images"] for size in sizes.values()]
    speed.plot(images, [size["median ms"] for size in sizes.values()], "o-")
    speed.set(ylabel="median ms, verified", ylim=0)
    for name, best in MEASURES.items():
        label = name if best == 1 else f"{name} / {best}"
        quality.plot(images, [size[name] / best for size in sizes.values()], "o-", label=label)
    quality.set(ylabel="accuracy", ylim=(0.5, 1.01))
    real = max(size["images"] for name, size in sizes.items() if "synthetic" not in name)
    for axes in (speed, quality):
        axes.axvspan(real, max(images), color="0.93", zorder=0, label="synthetic images added")
        axes.set(xscale="log", xlabel="images in the index")
        axes.legend(loc="upper left" if axes is speed else "lower left")
    figure.savefig(path, dpi=90)
