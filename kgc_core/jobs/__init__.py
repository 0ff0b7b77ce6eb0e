"""Running many runs: the app's background queue, and sweeps."""
