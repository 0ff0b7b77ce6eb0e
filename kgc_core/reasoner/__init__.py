"""The Reasoner: it ranks by evidence in the graph, and has no entity vectors.

`rules` counts path rules. `evidence` gives figures for a query's candidates: those that `gathering`
counts, and those of `regression`, `walks`, `words` and `other_run`. `network` weighs them, once it
has learnt from hidden `folds`. `parts` splits a score by kind, and `explanation` puts it in words.
Shapes: Q queries, K candidates a query, F figures a candidate, E entities, R relations, M edges.
"""
