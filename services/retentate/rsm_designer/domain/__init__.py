"""Designs and polynomial models, on arrays and frozen dataclasses."""
