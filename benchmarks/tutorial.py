"""The steps of docs/tutorial.md on a labelled set, beside the same steps with scipy.cluster.vq.

    python -m benchmarks.tutorial imagenette/train

Precision at 5 is the share of each image's five nearest others that are of its class.
"""

import argparse
import functools
import time
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from benchmarks import usual_scripts
from visword.features.opencv_sift import opencv_sift
from visword.features.settings import Extraction
from visword.recognition import BagOfWords, TfIdf, labelled_images, nearest


def nearest_five(paths: Sequence[str]) -> np.ndarray:
    counts = BagOfWords(200, area=None).fit_transform(paths)
    return nearest(TfIdf().fit_transform(counts), k=5).rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="small pictures, in a folder for each class")
    images, names = labelled_images(parser.parse_args().folder)
    paths, labels = [image.key for image in images], np.array(names)
    usual, same = usual_scripts.nearest_five, opencv_sift(Extraction().limit)
    runs = {
        "visword": nearest_five,
        "scipy, opencv-sift's settings": functools.partial(usual, sift=same),
        "scipy, OpenCV's defaults": functools.partial(usual, sift=cv2.SIFT.create()),
    }
    print(f"{len(paths):,} images of {len(set(names))} classes, at their own size")
    for name, run in runs.items():
        start = time.perf_counter()
        precision = (labels[run(paths)] == labels[:, None]).mean()
        seconds = time.perf_counter() - start
        print(f"  {name:32}{seconds:6.1f} s   precision at 5: {precision:.3f}", flush=True)


if __name__ == "__main__":
    main()
