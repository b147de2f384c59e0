"""Trains whose readings are analysed as they arrive."""
