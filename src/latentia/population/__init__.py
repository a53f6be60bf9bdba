"""Populations of chains: `hier` over the likelihoods of many individuals."""

from latentia.population.api import fit_population
from latentia.population.law import Population, load
from latentia.population.result import PopulationResult

__all__ = ["Population", "PopulationResult", "fit_population", "load"]
