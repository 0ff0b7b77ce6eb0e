"""Graphs: where they come from, how they are indexed, what they look like."""
