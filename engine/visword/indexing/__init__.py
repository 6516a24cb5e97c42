"""All that changes an index: add, sync, remove and rebuild."""
