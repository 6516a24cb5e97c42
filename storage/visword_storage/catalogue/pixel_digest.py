"""The one computed column that storage knows. Workers name it too, so it imports nothing."""

PIXEL_DIGEST = "pixel_digest"  # new tags on a file do not change it; a dropped entry keeps it
