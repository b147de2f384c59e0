"""Errors, names, units, tables and ports: what every layer shares."""
