"""Fitting a chain: ICE, SEM and direct maximisation of the likelihood."""
