"""Turns a table into the cleaned readings of a log."""
