"""Settings, sampling, losses and the one training loop."""
