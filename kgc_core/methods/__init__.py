"""From a model's name to its method and recipe, and what can be asked of any method.

Only `estimate` and `conformance` need torch to be imported.
"""
