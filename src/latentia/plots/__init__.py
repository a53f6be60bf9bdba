"""Figures. Each function draws on `ax` or on a new figure, returns it, and never shows or saves.

A view of a chain takes a `FitResult`, or a model and its data. `catalogue.views` lists the views
that some objects allow.
"""

from latentia.plots.checks import gof_heatmap, margin_cdfs, tau_forest, verdict
from latentia.plots.estimation import (
    animation,
    candidates,
    copula_families,
    dashboard,
    log_likelihood,
    margin_families,
    margin_paths,
    multistart,
    parameter_changes,
    playback,
    prior_paths,
    tau_paths,
)
from latentia.plots.fitted import (
    calibration,
    effects,
    margins,
    pp_qq,
    pseudo_observations,
    tail_dependence,
)
from latentia.plots.gaps import forecast, imputation, outliers
from latentia.plots.images import image, segmentation
from latentia.plots.series import before_after, classification, overview, posterior_draws, regimes
from latentia.plots.style import check_figure_path, png, save_figure, state_colours, to_pyplot
from latentia.plots.subjects import (
    estimates,
    group_effects,
    identifiability,
    predictive_check,
    recovery,
    selection,
    shrinkage,
)

__all__ = [
    "animation", "before_after", "calibration", "candidates", "check_figure_path", "classification",
    "copula_families", "dashboard", "effects", "estimates", "forecast", "gof_heatmap",
    "group_effects", "identifiability", "image", "imputation", "log_likelihood", "margin_cdfs",
    "margin_families", "margin_paths", "margins", "multistart", "outliers", "overview",
    "parameter_changes", "playback", "png", "posterior_draws", "pp_qq", "predictive_check",
    "prior_paths", "pseudo_observations", "recovery", "regimes", "save_figure", "segmentation",
    "selection", "shrinkage", "state_colours", "tail_dependence", "tau_forest", "tau_paths",
    "to_pyplot", "verdict",
]  # fmt: skip
