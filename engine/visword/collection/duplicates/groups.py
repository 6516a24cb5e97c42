"""What `duplicates` yields."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

type Kind = Literal["copies", "edits", "views"]
type Relation = Literal[
    "best", "identical", "resaved", "smaller", "enlarged", "cropped", "turned", "mirrored",
    "edited", "view",
]  # fmt: skip

KINDS = ("copies", "edits", "views")


@dataclass(frozen=True)
class Member:
    key: str
    relation: Relation  # to the group's first
    size: tuple[int, int]
    file_bytes: int | None
    source: str | None
    digest: str | None  # of the content that was judged
    confirmed: bool  # on its own file and the first's, not on sketches


class Group(tuple[str, ...]):
    """Keys, of which the first is the one to keep."""

    kind: Kind
    members: tuple[Member, ...]
    spare_bytes: int  # what deleting all but the first would free; 0 unless they are copies

    @classmethod
    def of(cls, kind: Kind, members: Sequence[Member], spare_bytes: int = 0) -> Group:
        group = cls(member.key for member in members)
        group.kind, group.members, group.spare_bytes = kind, tuple(members), spare_bytes
        return group

    @property
    def confirmed(self) -> bool:
        return all(member.confirmed for member in self.members)

    def to_dict(self) -> dict[str, Any]:
        """The JSON form that the command line and the server give."""
        return {
            "keys": list(self),
            "kind": self.kind,
            "confirmed": self.confirmed,
            "spare_bytes": self.spare_bytes,
            "members": [dict(vars(member)) for member in self.members],
        }
