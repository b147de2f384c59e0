"""Detectors and spatial statistics, on plain arrays."""
