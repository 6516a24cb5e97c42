"""How a notebook shows results. Drawing is a higher layer's job, so the package hands it in."""

from collections.abc import Callable
from typing import Any

draw_results: Callable[[Any], bytes | None]  # a PNG, or None for plain text
