"""Speed, size and accuracy as an index grows to a million images."""
