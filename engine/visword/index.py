"""`Index`: the public face of a collection. Each call loads only the code that it needs."""

import functools
import logging
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, Unpack, cast

from visword import memory as budgets
from visword.backend import upkeep
from visword.backend.following import Following
from visword.backend.info import Describe, Info
from visword.backend.one_file import FileBackend
from visword.backend.protocol import Backend
from visword.backend.unfinished import what_is_unfinished
from visword.choices import Preset, Weighting
from visword.errors import OptionError, UnknownKeyError
from visword.filtering.understanding import Files, understood
from visword.indexing import removal
from visword.indexing.removal import Key, key_of
from visword.options import check_count, check_timeout
from visword.presets import Settings
from visword.progress import Progress, progress_bar
from visword.search.options import SearchArguments, SearchOptions
from visword.threads import streamed
from visword_storage.batch import Batch
from visword_storage.catalogue.columns import THUMBNAILS
from visword_storage.catalogue.entries import Entry
from visword_storage.catalogue.fields import checked_metadata
from visword_storage.lookups import Column, Entries

if TYPE_CHECKING:
    from visword.collection.duplicates.groups import Group, Kind
    from visword.collection.duplicates.moving import MoveReport
    from visword.collection.duplicates.scan import Duplicates
    from visword.collection.vectors import Vectors
    from visword.evaluation.report import Evaluation
    from visword.features.batch import Images
    from visword.features.extract import Image
    from visword.features.model import Features
    from visword.features.workers import Executor
    from visword.indexing.pipeline import Report
    from visword.indexing.sync.report import SyncReport
    from visword.indexing.writer import Writer
    from visword.search.explanation import Explanation
    from visword.search.results import Results
    from visword.search.searcher import Searcher
    from visword.sources.files import ImageFile, Skipped
    from visword.vocabulary.vocabulary import Vocabulary
    from visword_storage.catalogue.dropped import Dropped

type PathLike = str | os.PathLike[str]
type Asked = int | SearchOptions | None  # the most hits (10), or all of a search's options
type Where = Mapping[str, Any]

TIMEOUT_SECONDS = 30.0


def _on_one_file[Read: Callable[..., Any]](read: Read) -> Read:
    """Make a call that only reads start again if the file is replaced or changes under it."""

    @functools.wraps(read)
    def read_whole(index: Index, /, *arguments: Any, **options: Any) -> Any:
        return index._following.on_one(lambda: read(index, *arguments, **options))

    return cast("Read", read_whole)


class Index:
    """A searchable collection of images. It is safe to share between threads.

    Whatever a call has changed is on disk when the call returns. `progress=None` draws a bar if
    standard error is a terminal, or in a notebook.
    """

    def __init__(self, backend: Backend) -> None:
        self._following = Following(backend)

    @classmethod
    def create(
        cls,
        path: PathLike,
        *,
        vocabulary: Vocabulary | PathLike | None = None,
        preset: Preset = "default",
        memory: int | str | None = None,
        timeout: float = TIMEOUT_SECONDS,
    ) -> Index:
        """Make a new index file and open it. An existing file is never overwritten."""
        from visword.vocabulary.vocabulary import as_vocabulary

        check_timeout(timeout)
        budgets.budget(memory)  # refused before there is a file
        vocabulary = as_vocabulary(vocabulary)
        FileBackend.create(_resolved(path), vocabulary, Settings.of(preset, vocabulary))
        index = Index.open(path, memory=memory, timeout=timeout)
        index._following.latest.vocabulary = vocabulary
        return index

    @classmethod
    def open(
        cls,
        path: PathLike,
        *,
        readonly: bool = False,
        memory: int | str | None = None,
        timeout: float = TIMEOUT_SECONDS,
    ) -> Index:
        """Open an existing index.

        `memory` bounds its cache of posting lists, in bytes or as "2GB"; without it, the
        process's indexes share one bound. A write waits up to `timeout` seconds for other writers.
        """
        check_timeout(timeout)
        backend = FileBackend(_resolved(path), readonly, budgets.budget_for(memory), timeout)
        index = Index(backend)
        if unfinished := what_is_unfinished(backend.store):
            logging.getLogger("visword").warning(unfinished)
        return index

    def close(self) -> None:
        """Release the file and the cache. Once all users have closed it, an index is one file."""
        self._following.close()

    def reopen(self) -> None:
        """Allow writing to an index that has replaced the opened one. Reading follows unasked."""
        self.backend.is_unexpected = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {str(self.path)!r}>"

    @property
    def path(self) -> Path:
        return self._following.latest.backend.path

    @property
    def backend(self) -> Backend:
        return self._following.current().backend

    @property
    def settings(self) -> Settings:
        return self._following.current().settings

    @property
    def vocabulary(self) -> Vocabulary:
        """The index's own copy of the vocabulary that it was created with."""
        return self._following.current().vocabulary

    def extract(self, image: Image) -> Features:
        """An image's features, extracted as this index extracts them."""
        from visword.features.extract import extract_with

        return extract_with(self.settings.extraction, image)

    # Changing

    def add(
        self,
        paths: PathLike | Iterable[PathLike | ImageFile | Skipped],
        *,
        exclude: str | Iterable[str] = (),
        video: bool = False,
        progress: Progress = None,
        executor: Executor | None = None,
    ) -> Report:
        """Add files, folders, archives or URLs, each image under its absolute path or URL.

        Unchanged files are not read. With an `executor`, its workers do the extraction.
        """
        return self._writer(progress, executor).add(paths, exclude, video)

    def put(
        self, key: str, image: Image, metadata: Where | None = None, *, thumbnail: bool = False
    ) -> None:
        """Add or replace one image under a key of your own. `thumbnail` stores a small copy too."""
        self._writer().put(key_of(key), image, metadata, thumbnail)

    def put_many(
        self,
        items: Iterable[tuple[str, Image] | tuple[str, Image, Where | None]],
        *,
        progress: Progress = None,
        executor: Executor | None = None,
    ) -> Report:
        """`put` for many, on all cores. An item that fails is reported, and the rest go on."""
        return self._writer(progress, executor).put_many(items)

    def update(self, key: Key, metadata: Where) -> None:
        """Replace an image's metadata."""
        change = functools.partial(replace, metadata=checked_metadata(metadata))
        if not self.backend.commit(Batch(edits={key_of(key): change})).edited:
            raise UnknownKeyError(key_of(key))

    def remove(
        self,
        keys: Key | Iterable[Key] | None = None,
        *,
        where: Where | None = None,
        prefix: str | None = None,
    ) -> int:
        """Remove images by key, or all that pass a filter. Return how many there were."""
        self.backend.require_writable()
        removed = removal.remove(self.backend, removal.chosen(self.backend, keys, where, prefix))
        if removed > 1:
            upkeep.settle(self.backend, removed, progress=False)
        return removed

    def sync(
        self,
        paths: PathLike | Iterable[PathLike],
        *,
        exclude: str | Iterable[str] = (),
        video: bool = False,
        dry_run: bool = False,
        progress: Progress = None,
    ) -> SyncReport:
        """Follow folders: add new files, redo changed ones, track moved ones, drop deleted ones."""
        return self._writer(progress).sync(paths, exclude, video, dry_run)

    def watch(
        self,
        paths: PathLike | Iterable[PathLike],
        *,
        exclude: str | Iterable[str] = (),
        video: bool = False,
        stop: threading.Event | None = None,
        progress: Progress = False,
    ) -> Iterator[SyncReport]:
        """`sync` now and whenever the folders change, yielding reports until `stop` is set."""
        return self._writer(progress).watch(paths, exclude, video, stop or threading.Event())

    def dropped(self, *, prefix: str | None = None) -> list[Dropped]:
        """What `sync` keeps in case its file returns, and the files removed on purpose."""
        return removal.dropped(self.backend, prefix)

    def forget(self, keys: Key | Iterable[Key] | None = None, *, prefix: str | None = None) -> int:
        """Forget what `dropped` lists, by key or source. Return how many entries that was."""
        self.backend.require_writable()
        return removal.forget(self.backend, keys, prefix)

    def rebuild(
        self,
        path: PathLike,
        *,
        vocabulary: Vocabulary | PathLike | None = None,
        preset: Preset | None = None,
        progress: Progress = None,
    ) -> Report:
        """Extract every image again into a new file, with another vocabulary or preset.

        Keys and metadata are kept. Calling it again with the same arguments resumes.
        """
        from visword.indexing.rebuild import fill, prepare_target
        from visword.vocabulary.vocabulary import as_vocabulary

        vocabulary = self.vocabulary if vocabulary is None else as_vocabulary(vocabulary)
        settings = Settings.of(preset or self.settings.preset, vocabulary)
        prepare_target(self.path, _resolved(path), vocabulary, settings)
        with Index(FileBackend(_resolved(path), False, 0, TIMEOUT_SECONDS)) as target:
            add = functools.partial(target._writer(progress).add, video=True)
            return fill(target.backend, self.backend, add)

    # Looking up

    @_on_one_file
    def __len__(self) -> int:
        return self.backend.count()

    @_on_one_file
    def __contains__(self, key: object) -> bool:
        return isinstance(key, str | os.PathLike) and bool(self.backend.find([key_of(key)]))

    def __iter__(self) -> Iterator[str]:
        return (entry.key for entry in self.entries())

    @_on_one_file
    def keys(self, *, where: Where | None = None, prefix: str | None = None) -> list[str]:
        """The keys, sorted."""
        return [entry.key for entry in self.entries(where=where, prefix=prefix)]

    def entries(
        self, *, where: Where | None = None, prefix: str | None = None, after: str | None = None
    ) -> Iterator[Entry]:
        """The entries in the order of their keys, read as needed, starting past the key `after`."""
        return self.backend.scan(understood(self.backend, where, prefix), after)

    @_on_one_file
    def get(self, key: Key) -> Entry:
        """An image's key, source, size and metadata."""
        return self.backend.read_one(Entries(), key_of(key))

    @_on_one_file
    def thumbnail(self, key: Key) -> bytes | None:
        """The JPEG that `put(..., thumbnail=True)` stored, if any."""
        return self.backend.read_one(Column(THUMBNAILS), key_of(key))

    # Searching

    @_on_one_file
    def search(self, image: Image, k: Asked = None, **options: Unpack[SearchArguments]) -> Results:
        """The k images that best match one image. `SearchOptions` describes the options."""
        asked = self._options(k, options)
        return self._confirmed(asked, self._searcher.search(image, asked))

    @_on_one_file
    def search_key(self, key: Key, k: Asked = None, **options: Unpack[SearchArguments]) -> Results:
        """The k other images that best match a stored one, by its stored features."""
        asked = self._options(k, options)
        return self._confirmed(asked, self._searcher.search_key(key_of(key), asked), by_key=True)

    def search_many(
        self,
        images: Images,
        k: Asked = None,
        *,
        progress: Progress = None,
        **options: Unpack[SearchArguments],
    ) -> list[Results]:
        """`search` for many images or folders, on all cores. One that fails has an `error`."""
        return list(self.search_stream(images, k, progress=progress, **options))

    def search_stream(
        self,
        images: Images,
        k: Asked = None,
        *,
        progress: Progress = None,
        **options: Unpack[SearchArguments],
    ) -> Iterator[Results]:
        """`search_many`, yielding each result as soon as those before it are done."""
        asked = self._options(k, options)
        found = self._searcher.search_many(images, asked, progress)
        return streamed(functools.partial(self._confirmed, asked), found)

    @_on_one_file
    def explain(
        self,
        image: Image,
        key: Key,
        *,
        region: tuple[float, float, float, float] | None = None,
        mirror: bool = False,
    ) -> Explanation:
        """The matched features and shared words of a query and one stored image."""
        from visword.images.given import detached
        from visword.search.results import Results

        image, asked = detached(image), SearchOptions(region=region, mirror=mirror)
        found = self._searcher.explain(image, key_of(key), asked)
        return replace(found, hit=self._confirmed(asked, Results((found.hit,), image=image))[0])

    def duplicates(
        self,
        kind: Kind = "copies",
        *,
        mirror: bool = False,
        confirm: bool = True,
        keep: PathLike | Iterable[PathLike] = (),
        where: Where | None = None,
        prefix: str | None = None,
        fetch: bool = True,
        progress: Progress = None,
    ) -> Duplicates:
        """Yield groups of keys. Deleting all but the first of "copies" loses nothing visible.

        "edits" and "views" are for review. Of equally good files, one in a `keep` folder is first.
        `confirm=False` judges by sketches. Without `fetch`, no picture is read from a URL.
        """
        from visword.collection.duplicates.scan import Duplicates

        options = SearchArguments(mirror=mirror, confirm=confirm, where=where, prefix=prefix)
        asked = replace(self._options(None, options), expand=False)
        return Duplicates(self.backend, self._searcher, kind, asked, keep, fetch, progress)

    def move_spares(self, groups: Iterable[Group], folder: PathLike) -> MoveReport:
        """Move all but the first file of confirmed copies into a folder, and out of the index."""
        from visword.collection.duplicates.moving import move_spares

        return move_spares(self.backend, groups, str(_resolved(folder)))

    def undo_moves(self, undo_list: PathLike) -> MoveReport:
        """Bring back the files and entries that `move_spares` listed."""
        from visword.collection.duplicates.moving import undo_moves

        return undo_moves(self.backend, self.put, str(_resolved(undo_list)))

    def pairs(
        self, k: int = 20, *, root: PathLike | None = None, progress: Progress = None
    ) -> Iterator[tuple[str, str]]:
        """Yield each image with its k nearest, each pair once, named relative to `root`."""
        from visword.collection.pair_names import names
        from visword.collection.pairs import pairs

        check_count("k", k)
        named = names(self.entries(), None if root is None else str(_resolved(root)))
        return pairs(self.backend, self._searcher, named, int(k), progress)

    def evaluate(
        self,
        answers: PathLike,
        k: Asked = None,
        *,
        progress: Progress = None,
        **options: Unpack[SearchArguments],
    ) -> Evaluation:
        """Measure the first k hits (100) of queries whose right answers are known.

        `answers` is a CSV file of `query,relevant`, or a folder with a folder for each object.
        """
        from visword.evaluation.answers import read_answers
        from visword.evaluation.evaluate import evaluate
        from visword.evaluation.measures import DEPTH
        from visword.evaluation.names import StoredNames

        asked = self._options(SearchOptions.of(k, options, usual_k=DEPTH), {})
        queries = read_answers(answers, StoredNames(self.backend))
        return evaluate(self, queries, asked, progress)

    @_on_one_file
    def vectors(self, weighting: Weighting = "tfidf") -> Vectors:
        """Every image's "tfidf" or "frequency" vector, as the rows of a sparse matrix."""
        from visword.collection.vectors import vectors

        return vectors(self.backend, len(self.vocabulary), weighting)

    # Upkeep

    @_on_one_file
    def info(self) -> Info:
        """Counts, settings, and the size on disk and in memory."""
        return self.backend.run(Describe())[0]

    def warm(self, *, progress: Progress = False) -> None:
        """Load the kernels and, within the memory budget, all postings, before any search."""
        from visword.backend.warming import LoadPostings, load_kernels

        load_kernels(self._searcher)  # first, for searches that come meanwhile
        with progress_bar("Loading lists", None, progress) as advance:
            self.backend.run(LoadPostings(), advance)

    def check(self, *, progress: Progress = None) -> None:
        """Verify every checksum and invariant, and raise `IndexDamagedError` at the first fault."""
        upkeep.check(self.backend, progress)

    def compact(self, *, progress: Progress = None) -> None:
        """Merge the segments, and give the space of removed images back to the file system."""
        upkeep.compact(self.backend, progress)

    def backup(self, path: PathLike) -> None:
        """Copy the index to a new file, while others go on using it."""
        self.backend.backup(_resolved(path))

    @property
    def _searcher(self) -> Searcher:
        from visword.search.searcher import Searcher

        opened = self._following.current()
        return Searcher(opened.vocabulary, opened.settings, opened.backend.open_part)

    def _options(self, k: Asked, arguments: SearchArguments) -> SearchOptions:
        asked = SearchOptions.of(k, arguments)
        if not asked.where:
            return asked
        matching = understood(self._searched_files, asked.where)
        return replace(asked, where=matching)  # type: ignore[arg-type]

    @property
    def _searched_files(self) -> Files:
        return self.backend

    def _confirmed(self, asked: SearchOptions, results: Results, by_key: bool = False) -> Results:
        from visword.search.confirmation import confirm_results

        return confirm_results(self.backend.read, asked, results, by_key=by_key)

    def _writer(self, progress: Progress = None, executor: Executor | None = None) -> Writer:
        from visword.indexing.writer import Writer

        opened = self._following.current()
        extraction = opened.settings.extraction
        return Writer(opened.backend, opened.vocabulary, extraction, progress, executor)


def _resolved(path: PathLike) -> Path:
    """Every spelling of a file must lead to the same lock and log."""
    if not isinstance(path, str | os.PathLike) or "\0" in os.fspath(path):
        raise OptionError(f"expected a path, not {path!r}")
    return Path(os.path.realpath(path))
