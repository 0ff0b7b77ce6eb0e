"""The one ranker, and the metrics derived from its counts."""
