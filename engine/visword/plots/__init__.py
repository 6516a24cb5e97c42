"""Pictures of searches, as matplotlib figures. They need the extra "plots"."""

from visword.plots.sheet import contact_sheet

__all__ = ["contact_sheet"]
