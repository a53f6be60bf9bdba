"""Chains with a law for each channel: a switching vector autoregression in normal scores.

A row with missing cells or intervals leaves the scores uncertain. The filter then keeps one
Gaussian for each state (Kim 1994), and hands the usual recursions their K×K weights.
"""
