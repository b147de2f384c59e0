"""Micrographs: pixels, scales, info bars and conditions."""
