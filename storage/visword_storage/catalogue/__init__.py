"""Who the pictures are: entries, metadata, filters, and named columns of bytes."""
