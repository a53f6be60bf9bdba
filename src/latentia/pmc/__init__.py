"""Hidden and pairwise Markov chains: models, simulation, inference and estimation."""

from latentia.images import (
    image_to_signal,
    load_color,
    load_grayscale,
    load_labels,
    peano_path,
    save_segmentation,
    signal_to_image,
)
from latentia.margins.selection import GICE_KNOWN_FAMILIES, SP2016_DEFAULT_CANDIDATES
from latentia.pmc.estimation.direct import mle
from latentia.pmc.estimation.findings import DegenerateFinding, degenerate_states
from latentia.pmc.estimation.iterative import ice, sem
from latentia.pmc.estimation.settings import ice_estim_defaults, sem_estim_defaults
from latentia.pmc.estimation.trace import IceResult, IceTrace, SemResult, SemTrace
from latentia.pmc.images import classify_image, ice_image, sem_image
from latentia.pmc.imputation import (
    DEFAULT_QUANTILES,
    FORECAST_CHECK_TOL,
    FORECAST_CHECK_TOL_TAIL,
    Forecast,
    GapPosterior,
    Imputation,
    NodeCheck,
    forecast,
    gap_posterior,
    impute,
)
from latentia.pmc.inference import (
    backward,
    classify,
    error_rate,
    forward,
    joint_posteriors,
    mpm,
    precompute_weights,
    sample_posterior,
    smooth,
    viterbi,
)
from latentia.pmc.missingness import StateMarkovMissingness, StateMissingness
from latentia.pmc.missingness_lr import MissingnessLRTest, missingness_lr_test
from latentia.pmc.model import PMCModel
from latentia.pmc.observing import observe
from latentia.pmc.outliers.flags import DEFAULT_ALPHA, OutlierFlags, flag_outliers
from latentia.pmc.outliers.predictive import PitChecks, PredictivePIT, pit_checks, predictive_pit
from latentia.pmc.outliers.robust import RobustFit, robust_estimate
from latentia.pmc.pmm import classify_pmm, simulate_pmm
from latentia.pmc.simulation import simulate
from latentia.pmc.streaming import Reading, Stream
from latentia.pmc.uncertainty.errors import standard_errors
from latentia.pmc.variant import Variant

__all__ = [
    "DEFAULT_ALPHA",
    "DEFAULT_QUANTILES",
    "FORECAST_CHECK_TOL",
    "FORECAST_CHECK_TOL_TAIL",
    "GICE_KNOWN_FAMILIES",
    "SP2016_DEFAULT_CANDIDATES",
    "DegenerateFinding",
    "Forecast",
    "GapPosterior",
    "IceResult",
    "IceTrace",
    "Imputation",
    "MissingnessLRTest",
    "NodeCheck",
    "OutlierFlags",
    "PMCModel",
    "PitChecks",
    "PredictivePIT",
    "Reading",
    "RobustFit",
    "SemResult",
    "SemTrace",
    "StateMarkovMissingness",
    "StateMissingness",
    "Stream",
    "Variant",
    "backward",
    "classify",
    "classify_image",
    "classify_pmm",
    "degenerate_states",
    "error_rate",
    "flag_outliers",
    "forecast",
    "forward",
    "gap_posterior",
    "ice",
    "ice_estim_defaults",
    "ice_image",
    "image_to_signal",
    "impute",
    "joint_posteriors",
    "load_color",
    "load_grayscale",
    "load_labels",
    "missingness_lr_test",
    "mle",
    "mpm",
    "observe",
    "peano_path",
    "pit_checks",
    "precompute_weights",
    "predictive_pit",
    "robust_estimate",
    "sample_posterior",
    "save_segmentation",
    "sem",
    "sem_estim_defaults",
    "sem_image",
    "signal_to_image",
    "simulate",
    "simulate_pmm",
    "smooth",
    "standard_errors",
    "viterbi",
]  # fmt: skip
