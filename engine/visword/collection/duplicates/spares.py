"""Which of a group's spares are still spare, since files and entries may change after a scan."""

from visword.backend.protocol import Backend
from visword.collection.duplicates.files import File
from visword.collection.duplicates.groups import Group, Member
from visword.errors import ImageError, OptionError
from visword.search.originals import check_unchanged
from visword.sources.names import Skipped
from visword_storage.catalogue.entries import Entry


def spares_of(group: Group) -> tuple[Member, list[Member]]:
    """The one to keep, and the rest."""
    if not isinstance(group, Group) or group.kind != "copies" or not group.confirmed:
        raise OptionError("only confirmed copies have spare files")
    first, *spares = group.members
    return first, spares


def kept_file(first: Member, fetch: bool) -> File:
    try:
        return _checked(first, fetch)
    except ImageError as error:
        raise ImageError(f"the copy to keep, {first.key}, cannot be relied on: {error}") from error


def check_spare(spare: Member, kept: File, fetch: bool) -> None:
    if _checked(spare, fetch).identity == kept.identity:
        raise ImageError("it is the same file as the copy to keep")


def still_spare(first: Member, spares: list[Member]) -> tuple[list[Member], list[Skipped]]:
    """Those whose files, and the first's, are as the scan saw them. Nothing is fetched."""
    try:
        kept = kept_file(first, fetch=False)
    except ImageError as error:
        return [], [Skipped(spare.key, str(error)) for spare in spares]
    passing, skipped = [], []
    for spare in spares:
        try:
            check_spare(spare, kept, fetch=False)
            passing.append(spare)
        except ImageError as error:
            skipped.append(Skipped(spare.key, str(error)))
    return passing, skipped


def gone_from(backend: Backend, group: Group) -> set[str]:
    """The keys that have left the index since the scan, or that hold another picture now."""
    now = {key: (entry.source, entry.digest) for key, entry in backend.find(group).items()}
    return {each.key for each in group.members if now.get(each.key) != (each.source, each.digest)}


def _checked(member: Member, fetch: bool) -> File:
    entry = Entry(member.key, member.size, member.source, digest=member.digest)
    check_unchanged(entry, fetch)
    return File.on_disk(entry)
