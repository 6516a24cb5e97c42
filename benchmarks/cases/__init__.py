"""The hard cases: kinds of fault that people report of duplicate finders and search engines."""
