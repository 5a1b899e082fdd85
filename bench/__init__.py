"""Benchmarks. `python -m bench` runs them beside their peers."""
