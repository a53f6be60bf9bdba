"""Scans and image files. Nothing here knows a chain."""

from latentia.images.decoding import MAX_PIXELS
from latentia.images.reading import load_color, load_grayscale, load_image, load_labels
from latentia.images.scan import image_to_signal, peano_path, scan_order, signal_to_image
from latentia.images.writing import check_segmentation_path, save_segmentation

__all__ = [
    "MAX_PIXELS", "check_segmentation_path", "image_to_signal", "load_color", "load_grayscale",
    "load_image", "load_labels", "peano_path", "save_segmentation", "scan_order", "signal_to_image",
]  # fmt: skip
