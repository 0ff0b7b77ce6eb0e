"""All that a first hour with a GPU should do, in minutes: python -m benchmarks.gpu."""
