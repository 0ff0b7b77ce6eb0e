"""Measurements of speed. The browser tests borrow `browser`."""
