"""One query against many pictures. It never writes."""
