"""Missing rows in chains whose steps depend on the missing values.

A missing value is integrated over a `Grid` of normal scores. The chain on those nodes is a banded
`Lattice`, shared by all gaps. A `Crossing` collapses each gap into one K×K step, on which the
ordinary recursions run, and afterwards opens it again for the posteriors inside.
"""
