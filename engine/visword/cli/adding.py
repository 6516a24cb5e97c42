"""`create`, and `add`, which also creates the index."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, replace
from itertools import chain
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option

from visword.cli import parameters as shared
from visword.cli.opening import looks_like_image, open_index
from visword.cli.output import say, show, show_json
from visword.cli.reports import end_with_report, show_passed_over
from visword.errors import ImageError, IndexFileError, NoFeaturesError, OptionError

if TYPE_CHECKING:
    from visword.features.workers import Executor
    from visword.index import Index
    from visword.sources.files import Walk
    from visword.sources.names import ImageFile, Skipped

type Files = Iterator[ImageFile | Skipped]


Exclude = Annotated[
    list[str] | None,
    Option(metavar="PATTERN", help="Leave out files or folders, such as '*.png'. Repeatable."),
]
Video = Annotated[bool, Option("--video", help="Read videos too, a frame for each view.")]


def create(
    path: shared.IndexPath,
    preset: shared.Preset = None,
    vocabulary: shared.VocabularyPath = None,
    as_json: shared.AsJson = False,
) -> None:
    """Make an empty index, for a server or a program to fill.

    \b
    Examples:
      visword create uploads.db
      visword create shop.db --preset accurate --vocabulary own.vocab
    """
    from visword.index import Index

    chosen = "default" if preset is None else preset
    with Index.create(path, preset=chosen, vocabulary=vocabulary) as index:
        if as_json:
            show_json(asdict(index.info()))
        else:
            show(f"created {index.path}")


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
    path_column: Annotated[
        str, Option(metavar="NAME", help="The manifest's column of paths or URLs.")
    ] = "path",
    key_column: Annotated[
        str | None, Option(metavar="NAME", help="The manifest's column of keys.  [default: key]")
    ] = None,
    exclude: Exclude = None,
    video: Video = False,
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

    from visword.sources.files import Walk
    from visword.sources.manifest import read_manifest

    listed: Files = iter(())
    if manifest is not None:
        listed = read_manifest(manifest, path_column=path_column, key_column=key_column)
    walk = Walk(exclude or (), video)
    files = walk.files(chain(listed, shared.with_standard_input(paths or ())))
    if not os.path.lexists(path):
        files = _create_for(files, walk, path, preset, vocabulary, as_json)
    with open_index(path, timeout=timeout, scheduler=scheduler) as index:
        _require_settings(index, preset, vocabulary)
        with _workers(scheduler) as executor:
            report = index.add(files, video=video, executor=executor)
    end_with_report(replace(report, passed_over=walk.passed_over.counts), as_json)


def _workers(scheduler: str | None) -> AbstractContextManager[Executor | None]:
    if scheduler is None:
        return nullcontext()

    from visword.cluster import connect

    return connect(scheduler)


def _create_for(
    files: Files,
    walk: Walk,
    path: str,
    preset: shared.Preset,
    vocabulary_path: str | None,
    as_json: bool,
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
        if not isinstance(outcome, ImageError) or isinstance(outcome, NoFeaturesError):
            break
        skipped.append(Skipped(tried[len(skipped)].key, str(outcome)))
    else:
        refusal = f"found no image to add, so {path} was not created"
        report = Report(skipped=tuple(skipped), passed_over=walk.passed_over.counts)
        if not skipped:
            show_passed_over(report)
            raise ImageError(refusal)
        say(f"visword: {refusal}")
        end_with_report(report, as_json)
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
