"""The folder of a sharded index: `shards.json`, which names the shards, and the vocabulary."""

import json
import os
import re
import secrets
from dataclasses import dataclass, replace
from pathlib import Path

from xxhash import xxh3_128_hexdigest

from visword.cluster.layout import MOST_SHARDS, Layout
from visword.errors import IndexDamagedError, IndexFileError
from visword.options import check_count
from visword.outputs import replacing
from visword.presets import Settings
from visword_storage.file import partial

FORMAT = 1
MANIFEST_FILE = "shards.json"
VOCABULARY_FILE = "vocabulary.vocab"


@dataclass(frozen=True)
class Manifest:
    folder: Path
    id: str  # part of each shard's name, so that a worker can keep many indexes in one folder
    layout: Layout  # as of the last write; the shards themselves may know a later one
    settings: Settings
    digest: str  # of the vocabulary
    unfinished: str | None = None  # what is still filling the shards

    @classmethod
    def begin(
        cls, folder: Path, shards: int, settings: Settings, vocabulary: bytes, job: str
    ) -> Manifest:
        """Claim a new or empty folder, or take up one where the same job was interrupted."""
        check_count("shards", shards, most=MOST_SHARDS)
        layout, digest = Layout(int(shards), int(shards)), xxh3_128_hexdigest(vocabulary)
        manifest = cls(folder, secrets.token_hex(4), layout, settings, digest, job)
        if (folder / MANIFEST_FILE).exists():
            found = cls.read(folder)
            if found != replace(manifest, id=found.id):
                left = f", left by {found.unfinished} with {found.layout.shards} shards"
                raise IndexFileError(
                    f"{folder} exists already{left if found.unfinished else ''}; "
                    "choose another name"
                )
            manifest = found
        else:
            _claim(folder)
            manifest.write()
        _write(folder / VOCABULARY_FILE, vocabulary)
        return manifest

    @classmethod
    def read(cls, folder: Path) -> Manifest:
        path = folder / MANIFEST_FILE
        if not path.is_file():
            found = f"has no {MANIFEST_FILE}" if os.path.exists(folder) else "does not exist"
            raise IndexFileError(f"{folder} is not a sharded index: it {found}")
        try:
            stored = json.loads(_read(path))
            if stored["format"] != FORMAT:
                raise IndexFileError(
                    f"{path} has format {stored['format']}, and this visword reads format "
                    f"{FORMAT}; upgrade visword to open it"
                )
            layout = Layout(len(stored["shards"]), stored["settled"])
            settings = Settings.from_bytes(json.dumps(stored["settings"]).encode())
            digest, unfinished = stored["vocabulary"]["xxh3_128"], stored["unfinished"]
            manifest = cls(folder, stored["id"], layout, settings, digest, unfinished)
            check_count("settled", layout.settled, most=layout.shards)
            if not re.fullmatch("[0-9a-f]{8}", manifest.id) or stored["shards"] != manifest.names:
                raise ValueError("the shards have other names than visword gave them")
        except (ValueError, KeyError, TypeError) as error:
            raise IndexDamagedError(f"{path} is damaged: {error}") from error
        return manifest

    @classmethod
    def read_complete(cls, folder: Path) -> Manifest:
        manifest = cls.read(folder)
        if manifest.unfinished:
            raise IndexFileError(
                f"{folder} is incomplete: {manifest.unfinished} is under way or was "
                "interrupted; run that again to finish it"
            )
        return manifest

    def write(self) -> None:
        stored = {
            "format": FORMAT,
            "id": self.id,
            "shards": self.names,
            "settled": self.layout.settled,
            "unfinished": self.unfinished,
            "vocabulary": {"file": VOCABULARY_FILE, "xxh3_128": self.digest},
            "settings": json.loads(self.settings.to_bytes()),
        }
        _write(self.folder / MANIFEST_FILE, json.dumps(stored, indent=2).encode() + b"\n")

    def finish(self) -> None:
        replace(self, unfinished=None).write()

    def vocabulary(self) -> bytes:
        content = _read(path := self.folder / VOCABULARY_FILE)
        if xxh3_128_hexdigest(content) != self.digest:
            raise IndexDamagedError(f"{path} is not the vocabulary that {MANIFEST_FILE} names")
        return content

    def name(self, shard: int) -> str:
        return f"shard-{shard:03}-{self.id}.db"

    @property
    def names(self) -> list[str]:
        return [self.name(shard) for shard in range(self.layout.shards)]

    def shards_in(self, folder: Path) -> list[int]:
        """The shards of this index whose files are in a folder, even those of a later layout."""
        names = (path.name for path in folder.glob("shard-*.db"))
        return [
            int(m[1]) for name in names if (m := re.fullmatch(rf"shard-(\d+)-{self.id}\.db", name))
        ]


def _claim(folder: Path) -> None:
    try:
        folder.mkdir(exist_ok=True)
        if all(path.name.startswith((".", partial.PREFIX)) for path in folder.iterdir()):
            return
    except FileExistsError:
        pass
    except OSError as error:
        raise IndexFileError(f"cannot make the folder {folder}: {error.strerror}") from error
    raise IndexFileError(f"{folder} exists already; choose a new or empty folder")


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise IndexFileError(f"cannot read {path}: {error.strerror}") from error


def _write(path: Path, content: bytes) -> None:
    with replacing(path, overwrite=True) as draft:
        draft.write_bytes(content)
