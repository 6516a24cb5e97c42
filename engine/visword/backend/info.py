"""A collection's size and settings."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from visword.presets import Settings
from visword.progress import Advance
from visword_storage.file import cells
from visword_storage.file.schema import PAGE_BYTES
from visword_storage.store import Store

_SUMMED = ("features", "segments", "removed", "file_bytes", "free_bytes", "cache_bytes")


@dataclass(frozen=True)
class Info:
    """An index's size and settings."""

    path: str
    format: int
    images: int
    features: int  # in all images
    extractor: str
    preset: str
    words: int
    segments: int
    removed: int  # images whose postings still take up room
    file_bytes: int
    free_bytes: int  # of the file; later commits use them, and `compact` gives them back
    bytes_per_image: int  # leaving out free bytes and the vocabulary
    cache_bytes: int  # the memory that holding every posting list would take
    memory_budget: int


@dataclass(frozen=True)
class Describe:
    def run(self, store: Store, advance: Advance) -> Info:
        settings = Settings.from_bytes(store.header("settings"))
        pages, free = store.pages()
        with store.reading() as snapshot:
            inventory, file_format = snapshot.inventory, snapshot.format
            used = (pages - free) * PAGE_BYTES - cells.size(snapshot.connection, "vocabulary")
        return Info(
            path=str(store.path),
            format=file_format,
            images=inventory.images,
            features=inventory.features,
            extractor=settings.extraction.features,
            preset=settings.preset,
            words=inventory.words,
            segments=len(inventory.segments),
            removed=sum(segment.dead for segment in inventory.segments),
            file_bytes=pages * PAGE_BYTES,
            free_bytes=free * PAGE_BYTES,
            bytes_per_image=used // inventory.images if inventory.images else 0,
            cache_bytes=inventory.posting_bytes,
            memory_budget=store.memory,
        )


@dataclass(frozen=True)
class Turnover:
    """How many images a file has ever had, and has now. Merging changes neither."""

    def run(self, store: Store, advance: Advance) -> tuple[int, int]:
        with store.reading() as snapshot:
            return snapshot.inventory.next_image, snapshot.inventory.images


def summed(infos: Sequence[Info], path: Path, images: int, memory_budget: int) -> Info:
    """Of several files that hold this many distinct images. Its format is the newest of theirs."""
    sums: dict[str, Any] = {name: sum(getattr(info, name) for info in infos) for name in _SUMMED}
    used = sum(info.bytes_per_image * info.images for info in infos)
    return replace(
        infos[0],
        path=str(path),
        format=max(info.format for info in infos),
        images=images,
        bytes_per_image=used // max(images, 1),
        memory_budget=memory_budget,
        **sums,
    )
