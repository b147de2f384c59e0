"""From a table to the readings of a log."""
