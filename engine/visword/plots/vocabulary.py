"""What visual words look like."""

from collections.abc import Iterator
from itertools import batched, islice
from typing import TYPE_CHECKING

from visword.errors import OptionError, require
from visword.images.decode import ImageInput, Region
from visword.options import check_count
from visword.plots.drawing import draw_number, new_figure, short_name, show_photo
from visword.plots.features import WIDTH_INCHES, pair_height, show_pair
from visword.plots.photos import Photo, patch, stored_photo
from visword.plots.sheet import MOST_CELLS, contact_sheet
from visword.search.results import verdict
from visword.vocabulary import geometry

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from visword.index import Index
    from visword.indexing.removal import Key
    from visword_storage.catalogue.entries import Entry
from visword_storage.lookups import EncodedFeatures, WordCounts

MOST_WORDS = 16  # more would not fit in a row
MOST_PATCHES_AN_IMAGE = 4  # or one brick wall would fill the sheet
IMAGES_AT_ONCE = 512


def word(index: Index, word: int, *, count: int = 40) -> Figure:
    """Patches of indexed images that have this word, each turned to its keypoint's angle."""
    check_count("count", count, 1, MOST_CELLS)
    with index.backend.open_part() as part:
        frequencies = part.statistics().frequencies
    check_count("word", word, 0, len(frequencies) - 1)
    if not (images := int(frequencies[word])):
        raise OptionError(f"no image in this index has the word {word}")
    found = list(islice(_patches(index, word, images), count))
    if not found:
        raise OptionError(f"no image with the word {word} has a file or a thumbnail to draw from")
    photos, names = zip(*found, strict=True)
    title = f"word {word}, in {images:,} of {len(index):,} images"
    padding = max(0, 3 - len(found))  # room for the title
    return contact_sheet(
        [*photos, *[None] * padding], [*names, *[""] * padding], columns=8, title=title, inches=1.3
    )


def _patches(index: Index, word: int, images: int) -> Iterator[tuple[Photo, str]]:
    for entry in islice(_entries_with(index, word), images):
        with index.backend.open_part() as part:
            if not (stored := part.find(entry.key)):  # removed meanwhile
                continue
            (encoded,) = part.read(EncodedFeatures(), [stored])
        points = geometry.unpack(encoded.geometry[encoded.words == word], stored.entry.size)
        photo = stored_photo(stored.entry, index)
        if photo.pixels is not None:
            for point in points[:MOST_PATCHES_AN_IMAGE]:
                yield patch(photo, point), short_name(entry.key)


def _entries_with(index: Index, word: int) -> Iterator[Entry]:
    for some in batched(index.entries(), IMAGES_AT_ONCE, strict=False):
        bags = index.backend.read(WordCounts(), [entry.key for entry in some])
        yield from (entry for entry in some if entry.key in bags and word in bags[entry.key][0])


def words(
    index: Index,
    query: ImageInput,
    key: Key,
    *,
    count: int = 10,
    region: Region | None = None,
    mirror: bool = False,
) -> Figure:
    """The words that add most to a hit's score: where they are, their patches, and their shares."""
    check_count("count", count, 1, MOST_WORDS)
    found = index.explain(query, key, region=region, mirror=mirror)
    hit, best = found.hit, found.words[:count]
    photos = Photo.of(query), stored_photo(hit, index)
    columns = max(count, 8)
    heights = pair_height(*photos) + 0.5, 2 * WIDTH_INCHES / columns + 0.7
    figure = new_figure(WIDTH_INCHES, sum(heights) + 0.4, layout="constrained")
    figure.suptitle(
        f"{verdict(hit)}: the {len(best)} strongest of {len(found.words):,} shared words"
    )
    upper, lower = figure.subfigures(2, squeeze=False, height_ratios=heights).flat
    both = show_pair(upper, photos, query, hit, region)

    total = sum(shared.contribution for shared in found.words)
    grid = lower.add_gridspec(2, columns)
    palette = require("matplotlib", "plots").colormaps["Set3"]
    for place, shared in enumerate(best):
        colour = palette(place % palette.N)
        for side, point in enumerate((shared.query_keypoint, shared.keypoint)):
            draw_number(both[side], point[0], point[1], place + 1, colour)
            axes = lower.add_subplot(grid[side, place])
            show_photo(axes, patch(photos[side], point, mirrored=bool(hit.mirrored) and side == 0))
            axes.spines[:].set(color=colour, linewidth=3)
            if place == 0:
                axes.set_ylabel(("query", "found")[side], size=9)
        axes.set_xlabel(
            f"{place + 1}. word {shared.word}\n{shared.contribution / total:.1%}", size=8
        )
    return figure
