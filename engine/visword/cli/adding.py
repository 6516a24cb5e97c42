"""`add`, which also creates the index."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from itertools import chain
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option

from visword.cli import parameters as shared
from visword.cli.opening import looks_like_image, open_index
from visword.cli.output import say
from visword.cli.reports import end_with_report
from visword.errors import ImageError, IndexFileError, OptionError

if TYPE_CHECKING:
    from visword.features.workers import Executor
    from visword.index import Index
    from visword.sources.names import ImageFile, Skipped

type Files = Iterator[ImageFile | Skipped]


def add(
    path: shared.IndexPath,
    paths: Annotated[
        list[str] | None,
        Argument(metavar="PATH", help="Files, folders, archives or URLs; - reads a list."),
    ] = None,
    manifest: Annotated[
        str | None,
        Option(metavar="FILE", help="A catalogue in CSV or JSON Lines: path, key and metadata."),
    ] = None,
    preset: shared.Preset = None,
    vocabulary: shared.VocabularyPath = None,
    timeout: shared.Timeout = None,
    scheduler: shared.Scheduler = None,
    as_json: shared.AsJson = False,
) -> None:
    """Add images to an index, creating it if need be.

    Unchanged files are not read again, so an interrupted run resumes when it is repeated.

    \b
    Examples:
      visword add photos.db photos/ one.jpg
      visword add shop.db --manifest catalogue.csv --preset accurate
      find photos -name '*.jpg' -mtime -1 | visword add photos.db -
    """
    if not paths and manifest is None:
        raise BadParameter("give the index and then the images to add, or --manifest")

    from visword.sources.files import find_files
    from visword.sources.manifest import read_manifest

    listed = () if manifest is None else read_manifest(manifest)
    files = find_files(chain(listed, shared.with_standard_input(paths or ())))
    if not os.path.lexists(path):
        files = _create_for(files, path, preset, vocabulary, as_json)
    with open_index(path, timeout=timeout, scheduler=scheduler) as index:
        _require_settings(index, preset, vocabulary)
        with _workers(scheduler) as executor:
            report = index.add(files, executor=executor)
    end_with_report(report, as_json)


def _workers(scheduler: str | None) -> AbstractContextManager[Executor | None]:
    if scheduler is None:
        return nullcontext()

    from visword.cluster import connect

    return connect(scheduler)


def _create_for(
    files: Files, path: str, preset: str | None, vocabulary_path: str | None, as_json: bool
) -> Files:
    """Create the index once one of the files proves usable, and return all the files.

    Deleting an empty index afterwards would not do: another process may be adding to it.
    """
    from visword.features.batch import extract_many
    from visword.index import Index
    from visword.indexing.pipeline import Report
    from visword.presets import Settings
    from visword.sources.names import Skipped
    from visword.vocabulary.vocabulary import as_vocabulary

    if looks_like_image(path):
        raise IndexFileError(f"{path} is named like an image; the index comes first")
    vocabulary = as_vocabulary(vocabulary_path)
    settings = Settings.of("default" if preset is None else preset, vocabulary)
    tried: list[ImageFile | Skipped] = []
    skipped: list[Skipped] = []

    def remembered() -> Files:
        for file in files:
            tried.append(file)
            yield file

    for _, outcome in extract_many(settings.extraction, remembered()):
        if not isinstance(outcome, ImageError):
            break
        skipped.append(Skipped(tried[len(skipped)].key, str(outcome)))
    else:
        refusal = f"found no image to add, so {path} was not created"
        if not skipped:
            raise ImageError(refusal)
        say(f"visword: {refusal}")
        end_with_report(Report(skipped=tuple(skipped)), as_json)
    try:
        Index.create(path, vocabulary=vocabulary, preset=settings.preset).close()
    except IndexFileError:
        if not os.path.lexists(path):  # or another process was first
            raise
    return chain(tried, files)


def _require_settings(index: Index, preset: str | None, vocabulary_path: str | None) -> None:
    from visword.vocabulary.vocabulary import Vocabulary

    if preset not in (None, index.settings.preset):
        has = f"the preset {index.settings.preset}"
    elif vocabulary_path is not None and (
        Vocabulary.load(vocabulary_path).to_bytes() != index.vocabulary.to_bytes()
    ):
        has = "another vocabulary"
    else:
        return
    raise OptionError(f"{index.path} has {has}; leave the option out, or use visword rebuild")
