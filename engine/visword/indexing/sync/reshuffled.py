"""For calls that go by path: skipping a file into whose place another indexed one has moved."""

from collections.abc import Iterable, Iterator
from itertools import batched

from visword.backend.protocol import Backend
from visword.filtering.understanding import field_names
from visword.indexing.pipeline import KEYS_AT_ONCE
from visword.indexing.sync.evidence import digest_or_none, is_at
from visword.indexing.sync.matching import is_labelled, looks_unchanged
from visword.sources.names import ImageFile, Skipped, is_url
from visword.threads import streamed
from visword_storage.catalogue.entries import Entry
from visword_storage.catalogue.filters import Filter

type File = ImageFile | Skipped


def with_entries(backend: Backend, files: Iterable[File]) -> Iterator[tuple[File, Entry | None]]:
    """Each file with the entry whose label it would inherit. A manifest's files bring their own."""
    has_labels = bool(field_names(backend))
    for some in batched(files, KEYS_AT_ONCE, strict=False):
        entries = backend.find([file.key for file in some if _is_bare(file)]) if has_labels else {}
        yield from ((file, entries.get(file.key)) for file in some)


def unless_reshuffled(
    backend: Backend, files: Iterable[tuple[File, Entry | None]]
) -> Iterator[File]:
    """The changed files come last, as the index must be asked before any replaces its entry."""
    changed = []
    for file, entry in files:
        if entry and isinstance(file, ImageFile) and _may_be_another(entry, file):
            changed.append((file, entry))
        else:
            yield file
    if not any(is_labelled(entry) for _, entry in changed):
        yield from (file for file, _ in changed)
        return

    digests = list(streamed(digest_or_none, [file for file, _ in changed]))
    new_content = {
        new for (_, entry), new in zip(changed, digests, strict=True) if new != entry.digest
    }
    owners = (entry for entry in backend.scan(Filter()) if entry.digest in new_content)
    origins = {
        e.digest: e.source for e in owners if e.digest and e.source and not is_at(e.source, e)
    }
    for (file, entry), digest in zip(changed, digests, strict=True):
        if digest != entry.digest and digest in origins:
            reason = f"it holds the picture that was at {origins[digest]}; run sync to follow moves"
            yield Skipped(file.key, reason)
        else:
            yield file


def _is_bare(file: File) -> bool:
    return isinstance(file, ImageFile) and file.key == file.source and file.metadata is None


def _may_be_another(entry: Entry, file: ImageFile) -> bool:
    return not looks_unchanged(entry, file) and not is_url(file.source)
