"""Measurements of speed and memory. The browser tests borrow `browser`."""
