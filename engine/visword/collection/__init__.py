"""Jobs that visit every picture: duplicates, pairs and vectors."""
