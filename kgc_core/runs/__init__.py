"""Run folders, and one experiment from start to end."""
