import struct
import zlib

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from latentia import images
from latentia.exceptions import InputError

LUMA = [0.299, 0.587, 0.114]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(image, name="a.png", **options):
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(name, **options)
    return name


def written(data, name):
    with open(name, "wb") as file:
        file.write(data)
    return name


def png(values, size=None, **more):
    """A 16-bit PNG, which Pillow cannot write in colour. Rows use the filter "up"."""
    height, width, d = values.shape
    rows = values.astype(">u2").view(np.uint8).reshape(height, -1)
    rows = np.insert(np.diff(rows, axis=0, prepend=np.zeros_like(rows[:1])), 0, 2, axis=1)
    header = struct.pack(">2I5B", *(size or (width, height)), 16, [0, 4, 2, 6][d - 1], 0, 0, 0)
    chunks = {"IHDR": header, **more, "IDAT": zlib.compress(rows.tobytes()), "IEND": b""}
    data = b"\x89PNG\r\n\x1a\n"
    for kind, body in chunks.items():
        tagged = kind.encode() + body
        data += struct.pack(">I", len(body)) + tagged + struct.pack(">I", zlib.crc32(tagged))
    return written(data, "a.png")


def tiff(values, end="<", deflate=False, **more):
    height, width, d = values.shape
    strip = values.astype(values.dtype.newbyteorder(end)).tobytes()
    strip = zlib.compress(strip) if deflate else strip
    tags = {256: width, 257: height, 258: 8 * values.itemsize, 259: 8 if deflate else 1}
    tags |= {262: 1 + (d > 1), 273: 8, 277: d, 278: height, 279: len(strip)}
    tags |= {339: "uif".index(values.dtype.kind) + 1} | {int(k[1:]): v for k, v in more.items()}
    data = (b"II" if end == "<" else b"MM") + struct.pack(end + "HI", 42, 8 + len(strip)) + strip
    data += struct.pack(end + "H", len(tags))
    data += b"".join(struct.pack(end + "HHIHH", tag, 3, 1, tags[tag], 0) for tag in sorted(tags))
    return written(data + bytes(4), "a.tif")


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.pgm"])
@pytest.mark.parametrize(("dtype", "white"), [(np.uint8, 255), (np.uint16, 65535)])
def test_grey_keeps_its_depth(rng, name, dtype, white):
    values = rng.integers(0, white + 1, (5, 7)).astype(dtype)
    saved(values, name)
    assert_array_equal(images.load_grayscale(name), values / white, strict=True)
    assert_array_equal(images.load_image(name), values / white, strict=True)
    assert_array_equal(images.load_color(name), np.dstack([values / white] * 3))
    assert_array_equal(images.load_labels(name), values)


@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        ([-2.5, 1e9, np.nan], "f4"),
        ([-100, 0, 100], "i1"),
        ([-3000, 0, 3000], "i2"),
        ([-70_000, 0, 70_000], "i4"),
        ([0, 1, 4e9], "u4"),
    ],
)
def test_floats_and_wide_or_signed_integers_keep_their_values(values, dtype):
    assert_array_equal(images.load_grayscale(tiff(np.array([values], dtype)[..., None])), [values])


@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_a_tiff_in_which_zero_is_white(dtype):
    values = np.array([[[0], [np.iinfo(dtype).max]]], dtype)
    assert_array_equal(images.load_grayscale(tiff(values, t262=0)), [[1, 0]])


def test_colour(rng):
    values = rng.integers(0, 256, (5, 7, 3), dtype=np.uint8)
    assert_array_equal(images.load_image(saved(values)), values / 255)
    assert_allclose(images.load_grayscale("a.png"), values @ LUMA / 255, rtol=1e-14)
    assert_array_equal(images.load_image(saved(values[..., [0, 0, 0]])), values[..., 0] / 255)


@pytest.mark.parametrize(
    "write",
    [
        png,
        tiff,
        lambda values: tiff(values, ">"),
        lambda values: tiff(values, "<", deflate=True),
        lambda values: tiff(values, ">", deflate=True),
        lambda values: written(b"P6 7 5 65535\n" + values.astype(">u2").tobytes(), "a.ppm"),
    ],
)
def test_16_bit_colour_keeps_its_depth(rng, write):
    values = rng.integers(0, 65536, (5, 7, 3), dtype=np.uint16)
    assert_array_equal(images.load_color(write(values)), values / 65535)


def test_16_bit_inks_are_refused_rather_than_cut():
    with pytest.raises(InputError, match="16-bit colour"):
        images.load_color(tiff(np.zeros((2, 2, 4), np.uint16), t262=5))


def scientific(values, **options):
    tifffile.imwrite("a.tif", values, **options)
    return "a.tif"


@pytest.mark.parametrize("dtype", ["i2", "i4", "i8", "u4", "f2", "f4", "f8"])
@pytest.mark.parametrize("byteorder", "<>")
@pytest.mark.parametrize("compression", [None, "zlib", "lzw"])
def test_tiffs_of_any_numbers(rng, dtype, byteorder, compression):
    values = rng.integers(0, 2000, (5, 7)).astype(dtype)
    name = scientific(values, byteorder=byteorder, compression=compression)
    assert_array_equal(images.load_image(name), values)


@pytest.mark.parametrize("photometric", ["rgb", "minisblack"])
@pytest.mark.parametrize(("dtype", "white"), [("u2", 65535), ("f4", 1)])
def test_three_bands_in_planes(rng, photometric, dtype, white):
    planes = rng.integers(0, 65536, (3, 5, 7)).astype(dtype)
    name = scientific(planes, photometric=photometric, planarconfig="separate")
    assert_array_equal(images.load_image(name), np.moveaxis(planes, 0, -1) / white)


def test_many_bands_are_refused():
    name = scientific(np.zeros((4, 5, 6), "u2"), photometric="minisblack", planarconfig="contig")
    with pytest.raises(InputError, match="6 bands"):
        images.load_image(name)


@pytest.mark.parametrize(
    ("dtype", "text", "mark"),
    [("i2", "-9999", -9999), ("f4", "-999.9", -999.9), ("f4", "-3.402823e+38", -3.4028235e38)],
)
def test_the_no_data_value_is_missing(dtype, text, mark):
    name = scientific(np.array([[1, mark], [-999, 0]], dtype), extratags=[(42113, "s", 0, text)])
    assert_array_equal(images.load_image(name), [[1, np.nan], [-999, 0]])


def test_a_thumbnail_is_no_frame(caplog):
    with tifffile.TiffWriter("a.tif") as file:
        file.write(np.zeros((2, 2), "u1"), subfiletype=1)
        file.write(np.full((8, 8), 255, "u1"))
    assert_array_equal(images.load_image("a.tif"), np.ones((8, 8)))
    assert not caplog.text


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_tiff_turns_as_a_png_does(rng, orientation):
    values, exif = rng.integers(0, 256, (3, 5), dtype=np.uint8), Image.Exif()
    exif[274] = orientation
    turned = images.load_image(tiff(values[..., None], t274=orientation))
    assert_array_equal(turned, images.load_image(saved(values, exif=exif)))


def test_premultiplied_colour_is_restored():
    name = tiff(np.array([[[51, 17, 0, 51], [0, 0, 0, 0]]], np.uint8), t338=1)
    assert_allclose(images.load_color(name), [[[1, 1 / 3, 0], [np.nan] * 3]])


def test_a_tiff_over_the_limit_is_not_decoded():
    with pytest.raises(InputError, match="limit of"):
        images.load_image(tiff(np.zeros((1, 1, 1), np.uint8), t256=60_000, t257=60_000))


@pytest.mark.parametrize("d", [2, 4])
@pytest.mark.parametrize(("write", "dtype"), [(saved, np.uint8), (png, np.uint16)])
def test_only_fully_transparent_pixels_are_missing(rng, d, write, dtype):
    white = np.iinfo(dtype).max
    values = rng.integers(1, white, (3, 4, d), dtype=dtype)
    values[0, :2, -1] = 0, 1
    expected = values[..., :-1] / white
    expected[0, 0] = np.nan
    assert_array_equal(images.load_image(write(values)), expected.squeeze())


def test_a_colour_that_stands_for_transparent():
    grey = saved(np.array([[3, 9]], np.uint8), transparency=9)
    assert_array_equal(images.load_grayscale(grey), [[3 / 255, np.nan]])
    deep = png(np.array([[[1, 2, 300], [1, 2, 301]]]), tRNS=struct.pack(">3H", 1, 2, 300))
    assert np.isnan(images.load_grayscale(deep)).tolist() == [[True, False]]


def test_a_palette_gives_colours_to_images_and_indices_to_labels():
    image = Image.fromarray(np.array([[2, 0, 1]], np.uint8))
    image.putpalette([255, 0, 0, 0, 255, 0, 0, 0, 255])
    saved(image, transparency=1)
    assert_array_equal(images.load_color("a.png"), [[[0, 0, 1], [1, 0, 0], [np.nan] * 3]])
    assert_array_equal(images.load_labels("a.png"), [[2, 0, 1]])


def test_one_bit():
    assert_array_equal(images.load_image(saved(np.eye(3, dtype=bool))), np.eye(3))
    assert_array_equal(images.load_labels("a.png"), np.eye(3))


def test_labels_from_colours_of_equal_brightness_and_from_floats():
    colours = np.array([[[255, 0, 0, 9], [0, 130, 0, 9], [255, 0, 0, 9], [255, 0, 0, 0]]], np.uint8)
    assert_array_equal(images.load_labels(saved(colours)), [[2, 1, 2, 0]])
    assert_array_equal(images.load_labels(saved(np.float32([[0, 7]]), "a.tif")), [[0, 7]])
    with pytest.raises(InputError, match="whole numbers"):
        images.load_labels(saved(np.float32([[0.5, np.nan]]), "a.tif"))


@pytest.mark.parametrize("name", ["a.png", "a.tif", "deep"])
def test_exif_orientation_is_applied_once(name):
    values, exif = np.arange(18, dtype=np.uint8).reshape(2, 3, 3), Image.Exif()
    exif[274] = 6  # shown a quarter turn clockwise
    deep = name == "deep"
    name = (
        png(values * np.uint16(257), eXIf=exif.tobytes()[6:])
        if deep
        else saved(values, name, exif=exif)
    )
    assert_allclose(images.load_color(name), np.rot90(values, -1) / 255, rtol=1e-15)


def test_later_frames_are_left_with_a_warning(caplog):
    later = [Image.new("L", (2, 2))]
    saved(np.full((2, 2), 255, np.uint8), "a.tif", save_all=True, append_images=later)
    assert (images.load_grayscale("a.tif") == 1).all()
    assert "only the first" in caplog.text


@pytest.mark.parametrize("size", [(10_000, 5_001), (10_000, 10_000), (60_000, 60_000)])
def test_the_limit_is_checked_on_the_header_alone(size):
    with pytest.raises(InputError, match="limit of 50,000,000 pixels"):
        images.load_grayscale(png(np.zeros((1, 1, 1)), size))


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif", "a.bmp", "a.gif", "a.ppm"])
@pytest.mark.parametrize("kept", [0, 12, 60, 900])
def test_cut_files(rng, tmp_path, name, kept):
    saved(rng.integers(0, 256, (40, 40, 3), dtype=np.uint8), name)
    with pytest.raises(InputError, match=name):
        images.load_color(written((tmp_path / name).read_bytes()[:kept], name))


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.bmp"])
@pytest.mark.parametrize("k", [1, 2, 3, 11, 256])
def test_saved_labels_come_back(name, k):
    labels = np.arange(300).reshape(15, 20) % k
    images.save_segmentation(name, labels)
    assert_array_equal(images.load_labels(name), labels)
    assert len(np.unique(images.load_color(name).reshape(-1, 3), axis=0)) >= min(k, 200)


@pytest.mark.parametrize(
    ("name", "labels", "k"),
    [
        ("a.jpg", [[0]], None),
        ("a.png", [0, 1], None),
        ("a.png", [[256]], None),
        ("a.png", [[-1]], None),
        ("a.png", [[0.5]], None),
        ("a.png", [[np.nan]], None),
        ("a.png", [[2]], 2),
        ("a.png", [[2]], 300),
    ],
)
def test_labels_that_cannot_be_saved(tmp_path, name, labels, k):
    with pytest.raises(InputError):
        images.save_segmentation(name, labels, k)
    assert not list(tmp_path.iterdir())


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def half(self, path):
        path.write_bytes(b"half")
        raise OSError(28, "No space left on device")

    written(b"old", "a.png")
    monkeypatch.setattr(Image.Image, "save", half)
    with pytest.raises(OSError, match="No space"):
        images.save_segmentation("a.png", [[0]])
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]
