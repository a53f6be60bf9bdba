"""How well the data determine a chain's parameters.

Only `parameters.py` knows the kinds of part that a model has, and only `replicas.py` how data are
drawn from it. The rest works through `Likelihood`.
"""
