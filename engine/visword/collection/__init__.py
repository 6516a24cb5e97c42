"""Whole collections: where one is kept, and the jobs that visit every image."""
