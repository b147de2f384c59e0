"""Permeability, resistances and rejection."""
