"""The inverted file: the codec, the inbox, segments, merging and the cache."""
