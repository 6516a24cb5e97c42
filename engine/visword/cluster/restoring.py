"""Putting a backup in the place of a sharded index."""

import shutil
from contextlib import suppress
from pathlib import Path

from visword.cluster.folder import MANIFEST_FILE, VOCABULARY_FILE, Manifest
from visword.cluster.index import ShardedIndex
from visword.errors import IndexDamagedError, IndexFileError
from visword.progress import Progress
from visword_storage.file import drafts, files, log
from visword_storage.file.partial import sync_folder


def restore_folder(backup: Path, folder: Path, progress: Progress) -> int:
    """A copy has its own id, so its shards lie beside the old until the manifest names them."""
    files.refuse_network(folder)
    old = _shards_to_replace(folder)
    with drafts.draft(folder) as copy:
        with ShardedIndex.open(backup, readonly=True, memory=0) as source:
            source.backup(copy)
        with ShardedIndex.open(copy, readonly=True, memory=0) as index:
            index.check(progress=progress)
            images = len(index)
        folder.mkdir(exist_ok=True)
        for name in (*Manifest.read(copy).names, VOCABULARY_FILE, MANIFEST_FILE):
            shutil.move(copy / name, folder / name)
            sync_folder(folder)
        for shard in old:
            shard.unlink(missing_ok=True)
            log.remove(shard)
    return images


def _shards_to_replace(folder: Path) -> list[Path]:
    """If the manifest is damaged, nothing says which files were this index's, and they stay."""
    if not (folder / MANIFEST_FILE).exists():
        if folder.is_file() or any(p.name != VOCABULARY_FILE for p in _others(folder)):
            raise IndexFileError(
                f"{folder} is not a sharded index; to restore in its place, move it away first"
            )
        return []
    with suppress(IndexDamagedError):
        manifest = Manifest.read(folder)
        return [folder / manifest.name(shard) for shard in manifest.shards_in(folder)]
    return []


def _others(folder: Path) -> list[Path]:
    return [path for path in folder.glob("[!.]*") if not path.name.startswith("shard-")]
