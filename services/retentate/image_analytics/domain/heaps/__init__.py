"""Finds heaps and flakes that are too large to count, with a network that sees the whole image."""
