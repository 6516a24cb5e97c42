"""What a server allows, and its limits."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from visword.errors import OptionError
from visword.options import check_count

MOST_HITS = 1000
MOST_LISTED = 1000
LARGEST_SIDE = 1600  # of a thumbnail or preview, in pixels
UPLOADS_HELD = 8  # all bodies under way may add up to this many of the largest size
LEAST_BYTES_A_SECOND = 4000  # of a body, once it has used up `stall_seconds`
_ORIGIN = re.compile(r"([a-z][a-z0-9+.-]*)://([a-z0-9._-]+|\[[0-9a-f:]+\])(:[0-9]+)?/?")
_USUAL_PORTS = {"http": ":80", "https": ":443"}
_TOKEN = re.compile(r"[!-~]{16,}")


@dataclass(frozen=True)
class ServerSettings:
    write: bool = False  # allow PUT, PATCH and DELETE
    token: str | None = field(default=None, repr=False)  # without one, only loopback is served
    upload_bytes: int = 256 << 20  # the largest request body
    queue: int = 256  # the most requests under way at once
    stall_seconds: float = 30.0  # the longest silence in a body, and the time for the headers
    origins: Sequence[str] = ()  # other web sites whose pages may call the API

    def __post_init__(self) -> None:
        check_count("upload_bytes", self.upload_bytes)
        check_count("queue", self.queue)
        named = [self.origins] if isinstance(self.origins, str) else self.origins
        object.__setattr__(self, "origins", tuple(map(_as_browsers_send, named)))
        if self.token is not None and not _TOKEN.fullmatch(self.token):
            raise OptionError(
                "a token needs at least 16 ASCII characters and no spaces; "
                "make one with: openssl rand -hex 16"
            )


def _as_browsers_send(origin: str) -> str:
    if not (parts := _ORIGIN.fullmatch(origin.lower())):
        raise OptionError(
            "an origin is one site's scheme and host, with no path or wildcard, "
            f"such as https://shop.example or http://localhost:3000, not {origin!r}"
        )
    scheme, host, port = parts.groups("")
    return f"{scheme}://{host}{'' if port == _USUAL_PORTS.get(scheme) else port}"
