"""Bridges to other libraries: a scikit-learn estimator, and models from hmmlearn."""
