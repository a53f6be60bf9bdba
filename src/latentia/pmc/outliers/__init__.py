"""Erroneous observations: how surprising each row is, which to flag, and fitting without them."""
