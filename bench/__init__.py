"""Benchmarks: `python -m bench cpu|disk|gpu`."""
