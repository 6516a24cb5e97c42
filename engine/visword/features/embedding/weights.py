"""Where DINOv2-small's weights come from: the user's folder, or else the model hub."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from visword.errors import WeightsError, require

REPOSITORY = "facebook/dinov2-small"
REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"  # a commit, so a cached file needs no request
FILE = "model.safetensors"
PUBLISHED_DIGEST = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"
FOLDER_VARIABLE = "VISWORD_WEIGHTS"


@dataclass(frozen=True)
class Weights:
    path: Path
    content: bytes
    digest: str  # SHA-256, as the hub shows it

    @classmethod
    def read(cls, folder: str | None) -> Weights:
        """Raises WeightsError if they can be neither found nor downloaded."""
        path = Path(folder, FILE).expanduser() if folder else _downloaded()
        try:
            content = path.read_bytes()
        except OSError as error:
            raise WeightsError(f"cannot read {path}: {error.strerror}. {_advice()}") from error
        return cls(path, content, hashlib.sha256(content).hexdigest())


def _downloaded() -> Path:
    """The hub's client keeps a cache, and draws a progress bar."""
    hub = require("huggingface_hub", "learned")
    try:
        return Path(hub.hf_hub_download(REPOSITORY, FILE, revision=REVISION))
    except Exception as error:  # the client and its transports raise many kinds
        cause = error.__cause__ or error
        raise WeightsError(f"cannot download {REPOSITORY} ({cause}). {_advice()}") from error


def _advice() -> str:
    url = f"https://huggingface.co/{REPOSITORY}/resolve/{REVISION}/{FILE}"
    return f"Download {url} (88 MB) into a folder, and set {FOLDER_VARIABLE} to that folder"
