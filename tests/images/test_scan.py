import numpy as np
import pytest

from latentia import pmc
from latentia.exceptions import InputError


def hilbert(side):
    """The classical curve, by reflecting four copies of the one before."""
    if side == 1:
        return np.zeros((1, 2), dtype=int)
    half = side // 2
    p = hilbert(half)
    return np.vstack(
        [p[:, ::-1], np.add(p, [0, half]), p + half, [side - 1, half - 1] - p[:, ::-1]]
    )


@pytest.mark.parametrize("side", [1, 2, 4, 8, 64])
def test_squares_give_the_classical_curve(side):
    np.testing.assert_array_equal(pmc.peano_path((side, side)), hilbert(side))


def test_an_odd_rectangle():
    path = " ".join(f"{column}{row}" for column, row in pmc.peano_path((3, 5)))
    assert path == "00 01 02 12 11 10 20 21 22 32 42 41 31 30 40"


def test_every_pixel_is_visited_once_in_short_steps():
    for height, width in np.add([*np.ndindex(24, 24), (0, 999), (302, 383), (700, 2)], 1):
        path = pmc.peano_path((height, width))
        assert sorted(path @ [1, width]) == list(range(height * width))
        steps = np.abs(np.diff(path, axis=0))
        assert steps.max(initial=0) <= 1
        assert (steps.sum(axis=1) == 2).sum() <= 1


@pytest.mark.parametrize("shape", [(5, 7), (7, 5, 3), (1, 4, 1)])
@pytest.mark.parametrize("dtype", [np.uint8, np.float32, bool])
def test_signals_and_images_are_inverses(rng, shape, dtype):
    image = rng.integers(0, 9, shape).astype(dtype)[::-1]
    signal, (columns, rows) = pmc.image_to_signal(image), pmc.peano_path(shape[:2]).T
    np.testing.assert_array_equal(signal, image[rows, columns], strict=True)
    np.testing.assert_array_equal(pmc.signal_to_image(signal, shape[:2]), image, strict=True)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pmc.peano_path((0, 3)), "height"),
        (lambda: pmc.peano_path((3, 2.5)), "width"),
        (lambda: pmc.peano_path(4), "height, width"),
        (lambda: pmc.image_to_signal(np.zeros(4)), "has shape"),
        (lambda: pmc.signal_to_image(np.zeros(5), (2, 3)), "cannot fill"),
    ],
)
def test_bad_shapes(call, message):
    with pytest.raises(InputError, match=message):
        call()
