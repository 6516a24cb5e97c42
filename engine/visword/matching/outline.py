"""Where one picture lies in another."""

Outline = tuple[tuple[float, float], ...]  # four corners, clockwise from the top left
