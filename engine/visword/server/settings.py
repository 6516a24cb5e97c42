"""What a server allows, and its limits."""

import re
from dataclasses import dataclass, field

from visword.errors import OptionError
from visword.options import check_count

MOST_HITS = 1000
MOST_LISTED = 1000
LARGEST_SIDE = 1600  # of a thumbnail or preview, in pixels
UPLOADS_HELD = 8  # all bodies under way may add up to this many of the largest size
_TOKEN = re.compile(r"[!-~]{16,}")


@dataclass(frozen=True)
class ServerSettings:
    write: bool = False  # allow PUT, PATCH and DELETE
    token: str | None = field(default=None, repr=False)  # without one, only loopback is served
    upload_bytes: int = 256 << 20  # the largest request body
    queue: int = 256  # the most requests under way at once
    stall_seconds: float = 30.0  # the longest silence in the middle of a body

    def __post_init__(self) -> None:
        check_count("upload_bytes", self.upload_bytes)
        check_count("queue", self.queue)
        if self.token is not None and not _TOKEN.fullmatch(self.token):
            raise OptionError(
                "a token needs at least 16 ASCII characters and no spaces; "
                "make one with: openssl rand -hex 16"
            )
