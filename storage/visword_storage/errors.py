"""The base error, and those that an index file can cause."""


class ViswordError(Exception):
    """The base of every error that visword raises on purpose."""


class OptionError(ViswordError, ValueError):
    """An argument has a value that cannot work."""


class UnknownKeyError(ViswordError, KeyError):
    """No image in the index has that key."""

    def __init__(self, key: str) -> None:
        super().__init__(key)
        self.key = key

    def __str__(self) -> str:
        return f"no image has the key {self.key!r}"


class IndexFileError(ViswordError):
    """The file is missing, in the way, not an index, too new, read-only or on a full disk."""


class IndexChangedError(IndexFileError):
    """The path no longer leads to the file that was opened, or the file changed during a read."""


class IndexBusyError(ViswordError):
    """Another writer held the index for longer than the timeout."""


class IndexDamagedError(ViswordError):
    """Stored data fails its checksum or contradicts itself."""


def replaced(path: object) -> IndexChangedError:
    return IndexChangedError(f"{path} was replaced by another index while it was open; reopen it")
