"""The Reasoner: it ranks by counted evidence in the graph, and has no entity vectors.

`rules` counts path rules, `evidence` gathers figures for a query's candidates, and `network` weighs
them. The score is a sum with one part for each kind of evidence, which `explanation` puts in words.
Shapes: Q queries, K candidates a query, F figures a candidate, E entities, R relations, M edges.
"""
