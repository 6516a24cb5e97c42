"""Descriptors to visual words and signatures."""
