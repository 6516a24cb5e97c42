"""The files that a walk leaves, counted by kind, and what would read them."""

import importlib.util
import mimetypes
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from visword.errors import ImageError
from visword.sources.formats import VIDEO_FORMATS, identify, is_video_name

ARCHIVE_ENDINGS = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
_OTHER_IMAGE_ENDINGS = (".djvu", ".eps", ".exr", ".hdr", ".psb", ".svg", ".x3f", ".xcf")

_ADVICE = {
    "video": "video=True or --video reads them",
    "archive": "name an archive itself to read it",
    "unsupported image": "convert them to PNG or JPEG",
    "other": "they are not images",
}


@dataclass(frozen=True, kw_only=True)
class Leftovers:
    """What a report says of the files that were passed over."""

    passed_over: dict[str, int] = field(default_factory=dict, compare=False)  # by kind
    advice: dict[str, str] = field(init=False, compare=False, repr=False)  # what would read each

    def __post_init__(self) -> None:
        object.__setattr__(self, "passed_over", dict(self.passed_over))
        object.__setattr__(self, "advice", _advice_on(self.passed_over))


class PassedOver:
    def __init__(self, video: bool = False) -> None:
        self.video = video  # whether videos are read
        self.counts: Counter[str] = Counter()

    def takes(self, name: str, head: Callable[[], bytes]) -> bool:
        """Of a file that is no image: whether it is a video to read. If not, it is counted.

        `head` reads the start of the file, which few names make necessary.
        """
        kind = _kind(name.lower(), head)
        if kind == "video" and self.video:
            return True
        self.counts[kind] += 1
        return False


def _kind(name: str, head: Callable[[], bytes]) -> str:
    by_name = is_video_name(name)
    if by_name or (by_name is None and _starts_as_video(head)):
        return "video"
    if name.endswith(ARCHIVE_ENDINGS):
        return "archive"
    media_type = mimetypes.guess_file_type(name)[0] or ""
    is_image = media_type.startswith("image/") or name.endswith(_OTHER_IMAGE_ENDINGS)
    return "unsupported image" if is_image else "other"


def _starts_as_video(head: Callable[[], bytes]) -> bool:
    try:
        return identify(head(), VIDEO_FORMATS) is not None
    except ImageError:
        return False


def _advice_on(counts: Mapping[str, int]) -> dict[str, str]:
    """For each kind that was passed over, what would read it."""
    advice = {kind: _ADVICE[kind] for kind in counts}
    if "video" in advice and importlib.util.find_spec("av") is None:
        advice["video"] += ', after pip install ".[video]"'
    return advice
