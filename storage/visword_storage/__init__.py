"""The index file: SQLite tables of images and postings. Arrays in, arrays out."""
