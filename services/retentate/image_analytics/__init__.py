"""Particle detection and the statistics of deposition."""
