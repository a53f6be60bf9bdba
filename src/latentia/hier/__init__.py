"""Empirical Bayes over any likelihood: a group law, and each subject's posterior under it.

`EMfit` and `EMModel` take a fit function. Beneath them, `fit_group` takes any `Likelihoods`.
Everywhere here, `sigma` is a variance.
"""

from latentia.hier.api import EMfit, single_subject_minimize
from latentia.hier.comparison import ComparisonRow, ModelComparison, compare_models
from latentia.hier.config import EMConfig, OptimConfig
from latentia.hier.em import fit_group
from latentia.hier.group_fit import GroupFit
from latentia.hier.groups import CauchyGroup, GaussianGroup, LaplaceGroup, StudentTGroup, make_group
from latentia.hier.likelihoods import Likelihoods
from latentia.hier.model import EMModel, FitResult, ModelSpec, RecoveryResult, parameter_recovery
from latentia.hier.normal_law import NormalLaw
from latentia.hier.priors import (
    CauchyPrior,
    GaussianPrior,
    IndependentPrior,
    LaplacePrior,
    Prior,
    StudentTPrior,
    UniformPrior,
    default_prior,
)
from latentia.hier.scores import calc_BICint, calc_LME, pseudo_r2_from_nll
from latentia.hier.selection import ModelSelection, select_models
from latentia.hier.transforms import (
    alpha2norm,
    beta2norm,
    calc_fval,
    norm2alpha,
    norm2beta,
    softmax,
)

__all__ = [
    "CauchyGroup", "CauchyPrior", "ComparisonRow", "EMConfig", "EMModel", "EMfit", "FitResult",
    "GaussianGroup", "GaussianPrior", "GroupFit", "IndependentPrior", "LaplaceGroup",
    "LaplacePrior", "Likelihoods", "ModelComparison", "ModelSelection", "ModelSpec", "NormalLaw",
    "OptimConfig", "Prior", "RecoveryResult", "StudentTGroup", "StudentTPrior", "UniformPrior",
    "alpha2norm", "beta2norm", "calc_BICint", "calc_LME", "calc_fval", "compare_models",
    "default_prior", "fit_group", "make_group", "norm2alpha", "norm2beta", "parameter_recovery",
    "pseudo_r2_from_nll", "select_models", "single_subject_minimize", "softmax",
]  # fmt: skip
