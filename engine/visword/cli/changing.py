"""`remove`, `sync` and `rebuild`."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option

from visword.cli import parameters as shared
from visword.cli.adding import Exclude, Video
from visword.cli.opening import open_index, stored_prefix
from visword.cli.output import say, show, show_json
from visword.cli.reports import end_with_report, show_report
from visword.cli.status import finish
from visword.cli.where import parse_where

if TYPE_CHECKING:
    from visword.index import Index


def remove(
    path: shared.IndexPath,
    names: Annotated[
        list[str] | None,
        Argument(metavar="KEY", help="Keys, or paths of indexed files; - reads a list."),
    ] = None,
    where: shared.Where = None,
    prefix: shared.Prefix = None,
    timeout: shared.Timeout = None,
    scheduler: shared.Scheduler = None,
    as_json: shared.AsJson = False,
) -> None:
    """Remove images from an index. Their files stay.

    \b
    Examples:
      visword remove photos.db photos/one.jpg sku-17
      visword remove photos.db --prefix photos/2019/
      visword remove shop.db --where seller=7
    """
    tests = parse_where(where)
    if bool(names) == bool(tests or prefix):
        raise BadParameter("give either keys, or a --where or --prefix that is not empty")
    with open_index(path, timeout=timeout, scheduler=scheduler) as index:
        if names:
            keys, unknown = _keys_named(index, shared.with_standard_input(names))
            removed = index.remove(keys)
        else:
            removed, unknown = index.remove(where=tests, prefix=stored_prefix(index, prefix)), []
    for name in unknown:
        say(f"no image has the key or path {name}; for a whole folder, use --prefix FOLDER/")
    if as_json:
        show_json({"removed": removed, "unknown": unknown})
    else:
        show(f"{removed:,} removed")
    finish(removed, len(unknown))


def _keys_named(index: Index, names: Iterable[str]) -> tuple[list[str], list[str]]:
    """The keys that the names stand for, and the names that stand for none."""
    from visword.sources.names import file_key

    keys, files = {}, {}
    for name in names:
        key = name if name in index else file_key(name)
        if key in index:
            keys[key] = name
        else:
            files[key] = name
    # A file that a manifest gave a key of its own can only be found by reading the catalogue.
    keyed = [entry for entry in (index.entries() if files else ()) if entry.source in files]
    sources = {entry.source for entry in keyed}
    unknown = [name for source, name in files.items() if source not in sources]
    return list(dict.fromkeys([*keys, *(entry.key for entry in keyed)])), unknown


def sync(
    path: shared.IndexPath,
    folders: Annotated[list[str], Argument(metavar="FOLDER", help="The folders to follow.")],
    exclude: Exclude = None,
    video: Video = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Name the changes; make none.")] = False,
    watch: Annotated[bool, Option("--watch", help="Go on following, until Ctrl-C.")] = False,
    timeout: shared.Timeout = None,
    scheduler: shared.Scheduler = None,
    as_json: shared.AsJson = False,
) -> None:
    """Bring an index up to date with folders.

    New files are added, changed ones are extracted again, moved ones are followed by their
    content, and deleted ones are dropped. A missing or empty folder drops nothing. Keys and
    metadata stay with their pictures, and return with a file that was away.

    \b
    Examples:
      visword sync photos.db photos/ --dry-run
      visword sync photos.db photos/ --exclude drafts --watch
    """
    if watch and dry_run:
        raise BadParameter("give either --watch or --dry-run")
    roots = list(shared.with_standard_input(folders))
    with open_index(path, readonly=dry_run, timeout=timeout, scheduler=scheduler) as index:
        if watch:
            for report in index.watch(roots, exclude=exclude or (), video=video, progress=None):
                show_report(report, as_json, name_changes=True)
            return
        report = index.sync(roots, exclude=exclude or (), video=video, dry_run=dry_run)
    end_with_report(report, as_json, "dry run: " if dry_run else "", name_changes=dry_run)


def rebuild(
    path: shared.IndexPath,
    target: Annotated[str, Argument(metavar="NEW", help="The index file to make.")],
    preset: shared.Preset = None,
    vocabulary: shared.VocabularyPath = None,
    default_vocabulary: Annotated[
        bool, Option("--default-vocabulary", help="Take the one that ships, and its extractor.")
    ] = False,
    scheduler: shared.Scheduler = None,
    as_json: shared.AsJson = False,
) -> None:
    """Copy an index with another vocabulary or preset.

    Every image is extracted again from its file. Keys and metadata are kept. The same command
    resumes an interrupted run.

    \b
    Examples:
      visword rebuild photos.db accurate.db --preset accurate
      visword rebuild photos.db own.db --vocabulary own.vocab
    """
    from visword.vocabulary.vocabulary import Vocabulary

    if default_vocabulary and vocabulary is not None:
        raise BadParameter("give --vocabulary or --default-vocabulary, not both")
    chosen = Vocabulary.default() if default_vocabulary else vocabulary
    with open_index(path, readonly=True, scheduler=scheduler) as index:
        report = index.rebuild(target, vocabulary=chosen, preset=preset)
    end_with_report(report, as_json)
