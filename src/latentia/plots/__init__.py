"""Figures. Each function draws on `ax` or on a new figure, returns it, and never shows or saves.

A view of a chain takes a `FitResult`, or a model and its data. `catalogue.views` lists the views
that some objects allow.
"""

from latentia.plots.images import image, segmentation
from latentia.plots.series import before_after, classification, overview, posterior_draws, regimes
from latentia.plots.style import check_figure_path, png, save_figure, state_colours, to_pyplot

__all__ = [
    "before_after", "check_figure_path", "classification", "image", "overview", "png",
    "posterior_draws", "regimes", "save_figure", "segmentation", "state_colours", "to_pyplot",
]  # fmt: skip
