"""Groups of copies, edits or views: found from the index, and confirmed on the files."""
