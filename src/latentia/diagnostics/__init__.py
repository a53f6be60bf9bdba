"""Tests of fit and comparisons of families, for arrays and for fitted chains."""

from latentia._diagnostics.comparison import (
    clarke_test,
    comparison_matrix,
    confidence_set,
    margin_correction_derivatives,
    omega2_test,
    vuong_test,
)
from latentia._diagnostics.kolmogorov import MKSResult, mks_1samp, mks_2samp, mks_test
from latentia._diagnostics.multipliers import (
    MULTIPLIER_KERNELS,
    MULTIPLIER_LAWS,
    auto_block_length,
    draw_multipliers,
    multiplier_autocorrelation,
    multiplier_weights,
)
from latentia._diagnostics.neyman import (
    CDF_CLIP,
    COMPONENT_NAMES,
    NeymanResult,
    neyman_components,
    neyman_test,
)
from latentia._diagnostics.overlap import Omega2Test
from latentia._diagnostics.symmetry import (
    ExchangeabilityResult,
    RadialSymmetryResult,
    exchangeability_statistic,
    exchangeability_test,
    radial_symmetry_statistic,
    radial_symmetry_test,
)
from latentia._diagnostics.verdicts import ComparisonMatrix, ComparisonResult, ConfidenceSet
from latentia.diagnostics.adequacy import copula_gof, margin_adequacy, tau_intervals
from latentia.diagnostics.bootstrap import BootstrapResult, parametric_bootstrap
from latentia.diagnostics.pairs import PairComparison, ice_pair_comparisons
from latentia.diagnostics.pseudo_observations import (
    copula_pseudo_obs,
    margin_cdfs,
    margin_keys,
    margin_of,
    margin_pit_dual,
    margin_sample,
)
from latentia.diagnostics.rosenblatt import (
    RosenblattGoFResult,
    rosenblatt_gof_test,
    rosenblatt_statistic,
    rosenblatt_transform,
)

__all__ = [
    "CDF_CLIP",
    "COMPONENT_NAMES",
    "MULTIPLIER_KERNELS",
    "MULTIPLIER_LAWS",
    "BootstrapResult",
    "ComparisonMatrix",
    "ComparisonResult",
    "ConfidenceSet",
    "ExchangeabilityResult",
    "MKSResult",
    "NeymanResult",
    "Omega2Test",
    "PairComparison",
    "RadialSymmetryResult",
    "RosenblattGoFResult",
    "auto_block_length",
    "clarke_test",
    "comparison_matrix",
    "confidence_set",
    "copula_gof",
    "copula_pseudo_obs",
    "draw_multipliers",
    "exchangeability_statistic",
    "exchangeability_test",
    "ice_pair_comparisons",
    "margin_adequacy",
    "margin_cdfs",
    "margin_correction_derivatives",
    "margin_keys",
    "margin_of",
    "margin_pit_dual",
    "margin_sample",
    "mks_1samp",
    "mks_2samp",
    "mks_test",
    "multiplier_autocorrelation",
    "multiplier_weights",
    "neyman_components",
    "neyman_test",
    "omega2_test",
    "parametric_bootstrap",
    "radial_symmetry_statistic",
    "radial_symmetry_test",
    "rosenblatt_gof_test",
    "rosenblatt_statistic",
    "rosenblatt_transform",
    "tau_intervals",
    "vuong_test",
]  # fmt: skip
