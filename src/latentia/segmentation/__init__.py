"""The front door for images: from pixels alone to regions."""

from latentia.segmentation.api import segment
from latentia.segmentation.result import Segmentation

__all__ = ["Segmentation", "segment"]
