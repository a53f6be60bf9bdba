"""Bivariate copulas: dependence between two variables, apart from their margins."""

from latentia.copulas.base import CopulaVirt, Extra
from latentia.copulas.bivariate import BivariateLaw, ConditionalLaw
from latentia.copulas.bivariate_fit import BivariateBootstrapCI, BivariateFitResult
from latentia.copulas.catalogue import FAMILIES, family_named
from latentia.copulas.comparison import ComparisonMatrix, ComparisonResult, ConfidenceSet
from latentia.copulas.divergence import (
    DPD_ALPHAS,
    DPDAlphaSelection,
    DPDFit,
    dpd_fit,
    dpd_objective,
    integral_c_power,
    select_alpha,
)
from latentia.copulas.empirical_beta import EmpiricalBetaCopula
from latentia.copulas.fitting import FitResult
from latentia.copulas.hypotheses import (
    IndependenceLRTest,
    MleTauDiscrepancyTest,
    SubmodelLRTest,
    independence_lr_test,
    mle_tau_discrepancy_test,
    submodel_lr_test,
)
from latentia.copulas.observations import (
    validate_weights,
    weighted_kendall_tau,
    weighted_pseudo_obs,
)
from latentia.copulas.ranking import FitBestResults
from latentia.copulas.registry import CopulaEnum, register
from latentia.copulas.resampling import GoFResult
from latentia.copulas.uncertainty import FitDiagnostics, StandardErrors, standard_errors

_CLASSES = {family.__name__: family for family in FAMILIES.values()}
globals().update(_CLASSES)

fit_best = CopulaVirt.fit_best

__all__ = [
    "DPD_ALPHAS", "FAMILIES", "BivariateBootstrapCI", "BivariateFitResult", "BivariateLaw",
    "ComparisonMatrix", "ComparisonResult", "ConditionalLaw", "ConfidenceSet", "CopulaEnum",
    "CopulaVirt", "DPDAlphaSelection", "DPDFit", "EmpiricalBetaCopula", "Extra", "FitBestResults",
    "FitDiagnostics", "FitResult", "GoFResult", "IndependenceLRTest", "MleTauDiscrepancyTest",
    "StandardErrors", "SubmodelLRTest", "dpd_fit", "dpd_objective", "family_named", "fit_best",
    "independence_lr_test", "integral_c_power", "mle_tau_discrepancy_test", "register",
    "select_alpha", "standard_errors", "submodel_lr_test", "validate_weights",
    "weighted_kendall_tau", "weighted_pseudo_obs", *_CLASSES,
]  # fmt: skip
