"""Seeded simulated data for the demo, tests and benchmarks. Uncited constants were chosen by judgement."""
