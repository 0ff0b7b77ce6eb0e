"""Check a GPU against the CPU, and time it: python -m benchmarks.gpu."""
