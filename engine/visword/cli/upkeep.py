"""`info`, `check`, `compact`, `backup` and `restore`."""

from dataclasses import asdict
from typing import Annotated

from typer import Argument

from visword.cli import parameters as shared
from visword.cli.opening import open_index
from visword.cli.output import counted, in_units, show, show_json, show_table


def info(
    path: shared.IndexPath, scheduler: shared.Scheduler = None, as_json: shared.AsJson = False
) -> None:
    """Show an index's size and settings.

    \b
    Examples:
      visword info photos.db
      visword info photos.db --json
    """
    with open_index(path, readonly=True, scheduler=scheduler) as index:
        facts = asdict(index.info())
    if as_json:
        show_json(facts)
    else:
        show_table((name.replace("_", " "), _readable(name, fact)) for name, fact in facts.items())


def _readable(name: str, fact: object) -> str:
    if type(fact) is not int:
        return str(fact)
    return in_units(fact) if "bytes" in name or "memory" in name else f"{fact:,}"


def check(
    path: shared.IndexPath, scheduler: shared.Scheduler = None, as_json: shared.AsJson = False
) -> None:
    """Verify every checksum and invariant of an index.

    \b
    Examples:
      visword check photos.db
    """
    with open_index(path, readonly=True, memory=0, scheduler=scheduler) as index:
        index.check()
        images = len(index)
    if as_json:
        show_json({"ok": True, "images": images})
    else:
        show(f"ok: {counted(images, 'image')}")


def compact(
    path: shared.IndexPath,
    timeout: shared.Timeout = None,
    scheduler: shared.Scheduler = None,
    as_json: shared.AsJson = False,
) -> None:
    """Give back the space of removed images.

    \b
    Examples:
      visword compact photos.db
    """
    with open_index(path, timeout=timeout, scheduler=scheduler) as index:
        before = index.info().file_bytes
        index.compact()
        after = index.info().file_bytes
    if as_json:
        show_json({"bytes_before": before, "bytes_after": after})
    else:
        show(f"{in_units(before)} before, {in_units(after)} now")


def backup(
    path: shared.IndexPath,
    target: Annotated[str, Argument(metavar="COPY", help="The file to make.")],
    scheduler: shared.Scheduler = None,
    as_json: shared.AsJson = False,
) -> None:
    """Copy an index, even while others use it.

    \b
    Examples:
      visword backup photos.db monday.db
    """
    with open_index(path, readonly=True, scheduler=scheduler) as index:
        index.backup(target)
    if as_json:
        show_json({"path": target})
    else:
        show(f"copied to {target}")


def restore(
    backup: Annotated[str, Argument(metavar="BACKUP", help="The copy to restore from.")],
    path: Annotated[str, Argument(metavar="INDEX", help="The index to replace, or to make.")],
    timeout: shared.Timeout = None,
    as_json: shared.AsJson = False,
) -> None:
    """Check a backup, and put a copy of it in an index's place.

    \b
    Examples:
      visword restore monday.db photos.db
    """
    from visword import restoring
    from visword.index import TIMEOUT_SECONDS

    timeout = TIMEOUT_SECONDS if timeout is None else timeout
    images = restoring.restore(backup, path, timeout=timeout)
    if as_json:
        show_json({"path": path, "images": images})
    else:
        show(f"restored {counted(images, 'image')} to {path}")
