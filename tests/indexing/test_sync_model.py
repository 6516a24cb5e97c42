"""Random changes to a folder, against a model of which picture each label was given to."""

import itertools
import os
import random
import shutil
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from tests.indexing.drawn import draw
from visword.sources.digests import digest_of
from visword_storage.store import Store

SEEDS = int(os.environ.get("VISWORD_SYNC_SEEDS", 1))
ROUNDS = 16


@dataclass
class Subject:
    """A picture through all its edits and copies, and the labels that were given to it."""

    labels: dict = field(default_factory=dict)  # by number: its chosen key, or None
    copied: bool = False


@dataclass
class File:
    subject: Subject
    drawing: int


class Folder:
    """The model. It avoids only what nobody could tell apart, such as a new picture at the path
    of one that has just gone, which looks like an edit."""

    def __init__(self, base, rng):
        self.base, self.root, self.rng = base, base / "photos", rng
        self.files, self.away, self.subjects = {}, [], []
        self.fresh = set()  # the paths that were written to since the last sync
        self.as_synced = {}
        self.numbers = itertools.count(1)
        for name in ("a", "b"):
            (self.root / name).mkdir(parents=True)
        self.fresh.add(self.new(self.root / "anchor.png"))
        for _ in range(6):
            self.new()

    def synced(self):
        self.fresh, self.as_synced = {self.root / "anchor.png"}, dict(self.files)

    def change(self):
        on_files = [self.rename, self.swap, self.overwrite, self.copy, self.edit, self.retag]
        on_files += [self.shift, self.push_aside, self.leave, self.touch]
        known = sorted(self.files.keys() - self.fresh)
        if len(known) >= 3 and self.rng.random() < 0.7:
            self.rng.choice(on_files)(*self.rng.sample(known, 3))
        else:
            self.rng.choice([self.new, self.come_back, self.come_back, self.link, self.unmount])()

    def new_path(self):
        return self.root / self.rng.choice(["", "a", "b"]) / f"{next(self.numbers)}.png"

    def new(self, path=None):
        path = path or self.new_path()
        self.subjects.append(Subject())
        self.files[path] = File(self.subjects[-1], next(self.numbers))
        self.fresh.add(path)
        return draw(path, self.files[path].drawing)

    def move(self, old, new):
        self.files[new] = self.files.pop(old)
        return old.replace(new)

    def rename(self, path, *_):
        return self.move(path, self.new_path())

    def swap(self, first, second, _):
        aside = self.rename(first)
        self.move(second, first)
        self.move(aside, second)

    def overwrite(self, first, second, _):
        self.leave(second)
        self.move(first, second)

    def shift(self, first, second, third):
        self.overwrite(second, first, None)
        self.move(third, second)

    def push_aside(self, path, *_):
        if self.files[path] is self.as_synced.get(path):
            self.fresh.add(self.rename(path))
            self.new(path)

    def copy(self, path, *_):
        file, twin = self.files[path], self.new_path()
        shutil.copy(path, twin)
        self.files[twin], file.subject.copied = File(file.subject, file.drawing), True
        self.fresh |= {path, twin}

    def edit(self, path, *_):
        if self.files[path] is self.as_synced.get(path):
            self.files[path].drawing = next(self.numbers)
            draw(path, self.files[path].drawing, "edited")
            self.fresh.add(path)

    def retag(self, path, *_):
        draw(path, self.files[path].drawing, "x" * next(self.numbers))

    def touch(self, path, *_):
        os.utime(path)

    def leave(self, path, *_):
        hidden = path.replace(self.base / f"away{next(self.numbers)}")
        self.away.append((hidden, path, self.files.pop(path)))

    def unmount(self):
        folder = self.root / self.rng.choice("ab")
        for path in sorted(self.files.keys() - self.fresh):
            if path.parent == folder:
                self.leave(path)

    def come_back(self):
        for hidden, path, file in self.away[-2:]:
            if path in self.as_synced or path in self.files or self.rng.random() < 0.3:
                path = self.new_path()
            self.files[hidden.replace(path)] = file
        del self.away[-2:]

    def link(self):
        folder = self.root / self.rng.choice(["", "a", "b"])
        if not folder.is_symlink():
            folder.symlink_to(folder.rename(self.base / f"disk{next(self.numbers)}"))


def give_labels(index, folder):
    """To each file that has none: metadata, and to some a key too."""
    by_source = {str(path.resolve()): file for path, file in folder.files.items()}
    for entry in list(index.entries()):
        if not entry.metadata:
            number = next(folder.numbers)
            key = f"sku{number}" if number % 4 == 0 else None
            by_source[entry.source].subject.labels[number] = key
            if key:
                index.put(key, entry.source, {"label": number})
                index.remove(entry.key)
            else:
                index.update(entry.key, {"label": number})
    folder.synced()


def assert_no_label_is_lost(index, folder):
    kept = {entry.metadata.get("label") for entry in (*index.entries(), *index.dropped())}
    assert kept >= {label for subject in folder.subjects for label in subject.labels}


def assert_labels_are_on_their_pictures(index, folder):
    entries = list(index.entries())
    by_source = {str(path.resolve()): file for path, file in folder.files.items()}
    assert sorted(entry.source for entry in entries) == sorted(by_source)
    for entry in entries:
        subject = by_source[entry.source].subject
        assert entry.digest == digest_of(Path(entry.source).read_bytes())
        if entry.metadata or (subject.labels and not subject.copied):
            assert entry.metadata.get("label") in subject.labels
            assert entry.key == (subject.labels[entry.metadata["label"]] or entry.source)


class Crash(Exception):
    pass


def sync_until_crash(index, root, commits):
    """Stop before a given commit to any one file."""
    counter, commit = itertools.count(), Store.commit

    def failing(store, batch):
        if next(counter) >= commits:
            raise Crash
        return commit(store, batch)

    with pytest.MonkeyPatch.context() as patch, suppress(Crash):
        patch.setattr(Store, "commit", failing)
        index.sync(root)


@pytest.mark.parametrize("commits", range(1, 9))
def test_an_edited_file_behind_a_new_link_keeps_its_label(any_index, tmp_path, commits):
    any_index.add(path := draw(tmp_path / "photos" / "1.png", 1))
    any_index.update(path, {"label": 1})
    draw(path, 2, "edited")
    path.parent.symlink_to(path.parent.rename(tmp_path / "disk"))
    sync_until_crash(any_index, path.parent, commits)
    any_index.sync(path.parent)
    assert [(e.key, e.metadata) for e in any_index.entries()] == [
        (str(path.resolve()), {"label": 1})
    ]


@pytest.mark.parametrize("seed", range(SEEDS))
def test_no_label_is_lost_or_on_the_wrong_picture(any_index, tmp_path, seed):
    index, rng = any_index, random.Random(f"{seed} {type(any_index).__name__}")
    folder = Folder(tmp_path, rng)
    index.sync(folder.root)
    for _ in range(ROUNDS):
        give_labels(index, folder)
        for _ in range(rng.randint(1, 6)):
            folder.change()
        if rng.random() < 0.5:
            for _ in range(2):
                sync_until_crash(index, folder.root, rng.randint(1, 8))
                assert_no_label_is_lost(index, folder)
        planned = index.sync(folder.root, dry_run=True)
        report = index.sync(folder.root)
        assert (report, report.changes) == (planned, planned.changes)
        assert_no_label_is_lost(index, folder)
        assert_labels_are_on_their_pictures(index, folder)
        assert not index.sync(folder.root).changes
    index.check()
