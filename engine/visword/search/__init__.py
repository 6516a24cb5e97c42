"""From a query to hits: weighting, the posting walk, verification and expansion."""
