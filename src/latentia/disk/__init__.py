"""A series longer than memory: fitted, scored and classified from its file, a chunk at a time."""

from latentia.disk.api import classify, fit, score
from latentia.disk.result import DiskResult

__all__ = ["DiskResult", "classify", "fit", "score"]
