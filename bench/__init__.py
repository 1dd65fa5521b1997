"""Benchmarks that measure muster beside another tool, on the same hosts in the same run."""
