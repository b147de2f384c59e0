"""Molecular distillation in stages."""
