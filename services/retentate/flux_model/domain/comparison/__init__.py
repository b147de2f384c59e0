"""Membranes compared over replicate runs."""
