"""Flux recovery in a water, foulant, water protocol."""
