"""KGC Explorer beside PyKEEN and TorchKGE: python -m benchmarks.speed --help"""
