"""The names by which an answer may call a stored picture."""

import functools
import os

from visword.backend.protocol import Backend
from visword.search.results import Hit
from visword.sources.names import is_url
from visword_storage.catalogue.entries import LATER_PICTURE, Entry
from visword_storage.catalogue.filters import Filter

FIRST_PAGE = "#page=1"


def names_of(picture: Entry | Hit) -> list[str]:
    """Its own names, and then its file's, which stand for any of that file's pictures."""
    later = LATER_PICTURE.search(picture.key)
    own = later[0] if later else FIRST_PAGE
    files = [picture.key.removesuffix(own), *filter(None, [picture.source])]
    return [*(file + own for file in files), *files]


class StoredNames:
    """Every name of a collection's pictures. Only one that is not a key costs a scan."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def __contains__(self, name: object) -> bool:
        assert isinstance(name, str)
        if self._backend.find([name, name.removesuffix(FIRST_PAGE)]):
            return True
        return (os.path.isabs(name) or is_url(name)) and name in self._by_source

    @functools.cached_property
    def _by_source(self) -> set[str]:
        renamed = (entry for entry in self._backend.scan(Filter()) if entry.source != entry.key)
        return {name for entry in renamed if entry.source for name in names_of(entry)}
