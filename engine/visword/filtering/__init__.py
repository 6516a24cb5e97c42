"""What a filter means in one collection: its fields, and their numbers and dates as typed."""
