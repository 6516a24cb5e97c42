"""What a viewer would show of a file."""
