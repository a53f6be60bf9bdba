"""Figures. Each function returns its figure, and neither shows nor saves it."""

from latentia.plots.images import segmentation
from latentia.plots.series import regimes
from latentia.plots.style import check_figure_path, save_figure, state_colours

__all__ = ["check_figure_path", "regimes", "save_figure", "segmentation", "state_colours"]
