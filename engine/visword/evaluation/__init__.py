"""Measures of a ranking and of verdicts, on queries whose right answers are known."""
