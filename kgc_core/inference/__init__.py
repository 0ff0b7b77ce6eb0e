"""Answers from a fitted run: completions, fact scores, probabilities and new facts."""
