"""The page: what to do on the left, and what came of it on the right."""

from latentia.gui.page.layout import build

__all__ = ["build"]
