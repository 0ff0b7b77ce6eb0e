"""The two papers' experiments: which runs they take, and what those runs say."""
