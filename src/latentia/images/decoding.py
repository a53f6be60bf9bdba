"""The samples that an image file stores, upright and at their full depth."""

import logging
import struct
import warnings
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from latentia._files import PathLike
from latentia._numerics import Mask
from latentia.exceptions import InputError
from latentia.images.tiff import SIGNATURES, measurements

MAX_PIXELS = 50_000_000

logger = logging.getLogger("latentia")
# What the readers raise on a damaged file.
_DAMAGE = (
    OSError, SyntaxError, ValueError, EOFError, LookupError, TypeError, OverflowError,
    RuntimeError, struct.error,
)  # fmt: skip


@dataclass
class Samples:
    values: Any  # (H, W, 1) or (H, W, 3), as stored
    white: int  # the value that stands for 1
    transparent: Mask
    indices: Any = None  # (H, W), if there is a palette


def _open(file: IO[bytes]) -> Any:
    """Read the header alone."""
    Image.init()
    formats = [name for name in Image.ID if name != "EPS"]  # which would run Ghostscript
    image = Image.open(file, formats=formats)
    if image.width * image.height > MAX_PIXELS:
        raise Image.DecompressionBombError
    return image


def _upright(image: Any) -> Any:
    ImageOps.exif_transpose(image, in_place=True)
    return image


def _layout(tile: Any) -> str:
    """Pillow's name for the arrangement of a pixel's bytes."""
    return str(tile.args[0] if isinstance(tile.args, tuple) and tile.args else tile.args)


def _unpacked(file: IO[bytes], layout: str) -> Any:
    """The image, decoded as if its bytes were arranged in this way."""
    image = _open(file)
    if image.format == "PPM":
        image.tile = [tile._replace(codec_name="raw", args=layout) for tile in image.tile]
    image.tile = [
        tile._replace(args=(layout, *tile.args[1:]) if isinstance(tile.args, tuple) else layout)
        for tile in image.tile
    ]
    return np.asarray(_upright(image))


def _deep_colour(file: IO[bytes], image: Any) -> tuple[Any, int] | None:
    """16-bit channels and their white. Pillow keeps one byte of each, so it is asked for both."""
    if image.format not in ("PNG", "TIFF", "PPM") or len(image.getbands()) == 1:
        return None
    tile, white = image.tile[0], 65535
    layout = _layout(tile)
    if tile.codec_name.startswith("ppm") and (white := tile.args[1]) > 255:
        layout = "RGB;16B" if tile.codec_name == "ppm" else "text;16"
    bits = np.max(getattr(image, "tag_v2", {}).get(ExifTags.Base.BitsPerSample, 8))
    if ";16" not in layout and bits <= 8:
        return None
    if layout == "LA;16B":
        return _unpacked(file, "RGBA").view(">u2"), white
    if layout not in ("RGB;16B", "RGBA;16B"):
        raise InputError("its 16-bit colour is stored in a way that cannot be read in full")
    high, low = (_unpacked(file, layout[:-1] + end).astype(np.uint16) for end in "BL")
    return high << 8 | low, white


def _white(image: Any) -> int:
    """Of a grey image; 1 where the type does not say."""
    if image.mode.startswith("I;16") or (image.mode == "I" and image.format == "PPM"):
        return 65535
    return 255 if image.mode == "L" else 1


def _samples(file: IO[bytes]) -> Samples:
    if file.read(4) in SIGNATURES and (found := measurements(file, MAX_PIXELS)):
        return Samples(*found)
    image, indices = _open(file), None
    key = image.info.get("transparency")
    if getattr(image, "is_animated", False):
        warnings.warn("only the first of its frames is read", stacklevel=1)
    if deep := _deep_colour(file, image):
        values, white = deep
    elif _upright(image).mode in ("L", "I", "F") or image.mode.startswith("I;16"):
        values, white = np.asarray(image), _white(image)
    else:
        indices = np.atleast_3d(image)[..., 0] if image.mode in ("1", "P", "PA") else None
        values, white, key = np.asarray(image.convert("RGBA")), 255, None
    values = np.atleast_3d(values)
    if values.shape[2] in (2, 4):
        return Samples(values[..., :-1], white, values[..., -1] == 0, indices)
    keyed = np.zeros(values.shape[:2], bool) if key is None else (values == key).all(axis=2)
    return Samples(values, white, keyed)


def decode(path: PathLike) -> Samples:
    """A file that cannot be opened raises `OSError`; one that is no sound image, `InputError`."""
    with open(path, "rb") as file, warnings.catch_warnings(record=True) as remarks:
        warnings.simplefilter("always")
        try:
            samples = _samples(file)
        except Image.DecompressionBombError:
            raise InputError(f"{path} has more than the limit of {MAX_PIXELS:,} pixels") from None
        except UnidentifiedImageError:
            raise InputError(f"{path} is not an image in a format that can be read") from None
        except _DAMAGE as error:
            raise InputError(f"cannot read the image {path}: {error}") from error
    for remark in dict.fromkeys(str(remark.message) for remark in remarks):
        logger.warning("%s: %s", path, remark)
    return samples
