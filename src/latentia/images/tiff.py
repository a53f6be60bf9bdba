"""TIFF files of measurements: any type of number, in either byte order, with their no-data value.

Pillow refuses many of these and swaps the bytes of others, so tifffile reads them.
"""

import warnings
from itertools import islice
from typing import IO, Any

import numpy as np
from PIL import Image

from latentia._numerics import Mask
from latentia.exceptions import InputError

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_WHITE_IS_ZERO, _RGB = 0, 2
_PREMULTIPLIED, _ALPHA = 1, 2


def _upright(values: Any, orientation: int) -> Any:
    values = values.swapaxes(0, 1) if orientation in (5, 6, 7, 8) else values
    values = values[::-1] if orientation in (3, 4, 7, 8) else values
    return values[:, ::-1] if orientation in (2, 3, 6, 7) else values


def _no_data(values: Any, text: str) -> Mask:
    """The pixels that hold GDAL's mark in every band. Its text has fewer digits than a float."""
    mark = float(text.replace(",", "."))
    slack = 1e-6 * (values.dtype.kind == "f" and abs(mark) > 1e30)
    if values.dtype.kind == "f" and not slack:
        mark = float(np.array(mark).astype(values.dtype))
    return np.isclose(values.astype(float), mark, rtol=slack, atol=0).all(axis=2)


def measurements(file: IO[bytes], limit: int) -> tuple[Any, int, Mask] | None:
    """(H, W, 1 or 3) values, their white and the missing pixels; None for a palette or inks."""
    import tifffile  # slow to import

    try:
        with tifffile.TiffFile(file, name="image", offset=0) as tiff:
            return _first_page(tiff, limit)
    except tifffile.TiffFileError as error:
        raise InputError(str(error)) from error


def _first_page(tiff: Any, limit: int) -> tuple[Any, int, Mask] | None:
    stack = tiff.pages
    pages = list(islice((p for p in stack if not p.is_reduced), 2))
    page = pages[0] if pages else stack.first
    if max(page.imagewidth * page.imagelength, page.tilewidth * page.tilelength) > limit:
        raise Image.DecompressionBombError
    if page.photometric > _RGB or np.ndim(page.bitspersample) or page.bitspersample == 1:
        return None
    if page.dtype is None or page.dtype.kind == "c" or page.imagedepth > 1:
        raise InputError("it is not one plane of real numbers")
    extras, bands = page.extrasamples, page.samplesperpixel
    alpha = extras[-1] in (_PREMULTIPLIED, _ALPHA) if extras else bands in (2, 4)
    if (bands := bands - alpha) > (4 if page.photometric == _RGB else 3):
        raise InputError(f"it has {bands} bands; save the one or three to be used")
    if len(pages) > 1:
        warnings.warn("only the first of its frames is read", stacklevel=1)
    stored = np.moveaxis(page.asarray(squeeze=False)[:, 0], 0, -1)
    stored = stored.reshape(page.imagelength, page.imagewidth, -1)
    stored = _upright(stored, page.tags.valueof("Orientation", 1))
    mark = page.tags.valueof("GDAL_NODATA")
    values = stored[..., : 3 if bands >= 3 else 1]
    if values.shape[2] < bands:
        warnings.warn(f"only the first {values.shape[2]} of its {bands} bands count", stacklevel=1)
    missing = stored[..., -1] == 0 if alpha else np.zeros(values.shape[:2], bool)
    if mark:
        missing |= _no_data(values, mark)
    scaled = values.dtype.kind == "u" and page.bitspersample <= 16
    white = 2**page.bitspersample - 1 if scaled else 1
    if alpha and _PREMULTIPLIED in extras:
        values = values / np.where(missing[..., None], 1, stored[..., -1:] / white)
    if scaled and page.photometric == _WHITE_IS_ZERO:
        values = white - values
    return values, white, missing
