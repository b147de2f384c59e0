"""Seeded simulated data, for the demo, the benchmarks and the tests."""
