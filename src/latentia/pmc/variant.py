"""The five kinds of chain."""

from enum import Enum


class Variant(Enum):
    """HMC variants have a transition matrix A; PMC variants a joint law p of successive states."""

    HMC_IN = "HMC-IN"
    HMC_IN2 = "HMC-IN2"
    HMC_DN = "HMC-DN"
    PMC_IN = "PMC-IN"
    PMC = "PMC"

    @property
    def uses_copula(self) -> bool:
        """Whether a row depends on the one before through a copula."""
        return self in (Variant.HMC_DN, Variant.PMC)

    @property
    def has_markov_prior(self) -> bool:
        return not self.allows_pair_margins

    @property
    def allows_pair_margins(self) -> bool:
        """Whether a margin may depend on the next state too."""
        return self in (Variant.PMC_IN, Variant.PMC)

    @property
    def per_class_margin(self) -> bool:
        return not self.allows_pair_margins
