"""Which files are there: folders, manifests, archives and URLs."""
