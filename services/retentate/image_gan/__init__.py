"""Generates micrographs of fouled membranes."""
