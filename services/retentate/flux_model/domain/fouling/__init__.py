"""Flux decline at constant pressure: the laws, the mechanism and the forecast."""
