from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from tests.photos import photo

CLASSES = ("brick", "coins", "grass")


@dataclass
class Labelled:
    folder: Path
    paths: list
    labels: list


def crops(folder, count, left_half):
    """Training and test crops come from different halves of each photo."""
    random, paths, labels = np.random.default_rng(0), [], []
    for name in CLASSES:
        whole = photo(name)
        half = whole.width // 2
        (folder / name).mkdir()
        for number in range(count):
            x = random.integers(half - 96) + (0 if left_half else half)
            y = random.integers(whole.height - 80)
            paths.append(str(folder / name / f"{number}.png"))
            whole.crop((int(x), int(y), int(x) + 96, int(y) + 80)).save(paths[-1])
            labels.append(name)
    return Labelled(folder, paths, labels)


@pytest.fixture(scope="session")
def known(tmp_path_factory):
    return crops(tmp_path_factory.mktemp("known"), 6, left_half=True)


@pytest.fixture(scope="session")
def unseen(tmp_path_factory):
    return crops(tmp_path_factory.mktemp("unseen"), 4, left_half=False)


@pytest.fixture
def broken(tmp_path):
    path = tmp_path / "broken.jpg"
    path.write_bytes(b"\xff\xd8\xff and no more")
    return str(path)
