"""The area of a filter for a batch, from a small test."""
