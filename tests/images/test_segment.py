import numpy as np
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy.ndimage import gaussian_filter

import latentia
from latentia import pmc, segment
from latentia.exceptions import InputError

ROW, COLUMN = np.mgrid[:128, :128]
# A disc and a slanted bar.
TRUTH = (np.hypot(ROW - 48, COLUMN - 50) < 33) | (abs(ROW + 0.6 * COLUMN - 155) < 9)


def error(result, truth=TRUTH):
    return np.mean(result.labels != truth)


def blobs(rng, width, shares, side=128):
    field = gaussian_filter(rng.standard_normal((side, side)), width)
    return np.digitize(field, np.quantile(field, shares))


def test_levels_are_found_better_than_by_one_scan(rng):
    image = rng.normal(TRUTH, 0.8)
    result = segment(image, 2)
    assert result.probs.shape == (128, 128, 2)
    assert_allclose(result.probs.sum(axis=2), 1)
    assert error(result) < min(
        0.02, 0.6 * np.mean(pmc.classify_image(result.model, image)[0] != TRUTH)
    )
    assert_allclose([result.means, result.sds], [[[0], [1]], [[0.8], [0.8]]], atol=0.05)
    assert [margin.centre for margin in result.model.margins] == pytest.approx([0, 1], abs=0.05)
    assert (result.converged, result.findings) == (True, [])


def test_borders_do_not_follow_the_blocks_of_the_scan(rng):
    def on_block_edges(labels):
        """The share of borders on every fourth line: 0.25 if the scan leaves no trace."""
        borders = sum((np.diff(x, axis=0) != 0).sum(axis=1) for x in (labels, labels.T))
        return borders[3::4].sum() / borders.sum()

    image = rng.normal(blobs(rng, 6, [0.5], side=256))
    result = segment(image)
    assert on_block_edges(pmc.classify_image(result.model, image)[0]) > 0.45
    assert on_block_edges(result.labels) < 0.3


@pytest.mark.parametrize("channels", [(), (3,)])
def test_regions_that_differ_only_in_spread(rng, channels):
    image = (rng.standard_normal((*channels, 128, 128)) * (1 + TRUTH)).T
    assert pmc.error_rate(TRUTH.T, segment(image).labels) < 0.03


def test_three_states_come_from_dark_to_bright(rng):
    truth = blobs(rng, 5, [0.3, 0.7])
    result = segment(rng.normal(truth, 0.5), 3)
    assert error(result, truth) < 0.03
    # The darkest never touches the brightest.
    assert result.coupling[0, 2] > 1.5 * max(result.coupling[0, 1], result.coupling[1, 2])


def test_the_coupling_follows_the_size_of_the_regions(rng):
    fine, coarse, none = (segment(rng.normal(blobs(rng, w, [0.5]), 0.3)) for w in (1, 8, 0))
    assert none.coupling[0, 1] < 0.05 < fine.coupling[0, 1] < coarse.coupling[0, 1]
    assert "may not be regions" in none.summary()


def test_colours_of_equal_brightness_beside_idle_channels(rng):
    image = rng.normal(TRUTH[..., None] * [1, -1, 0], 1)
    for channels in (image, image[..., [0, 0, 1]], image * [1, 1, 0] + 0.1):
        assert pmc.error_rate(TRUTH, segment(channels).labels) < 0.02


@pytest.mark.parametrize("shape", [(128, 128), (128, 128, 3)])
@pytest.mark.parametrize(("scale", "shift"), [(1 / 255, 0), (1e-40, 0), (257e6, -3e12)])
def test_units_do_not_matter(rng, shape, scale, shift):
    image = rng.normal(150 + 60 * TRUTH, 50, shape[::-1]).T.round().clip(0, 255)
    assert_allclose(segment(image * scale + shift, 3).probs, segment(image, 3).probs, atol=1e-6)


def test_a_seed_fixes_the_result_and_the_image_is_left_alone(rng):
    image = rng.normal(TRUTH).clip(-1, 1)
    before = image.copy()
    assert_array_equal(segment(image, 3, seed=5).probs, segment(image, 3, seed=5).probs)
    assert_array_equal(image, before)


@pytest.mark.parametrize("bright", [240, 280])
def test_saturation_makes_no_state_of_its_own(rng, bright):
    result = segment(rng.normal(np.where(TRUTH, bright, 200), 40).clip(0, 255).astype(np.uint8))
    assert error(result) < 0.03
    assert "Saturated" in result.summary()


def test_few_grey_levels(rng):
    assert error(segment(rng.poisson(0.3 + 1.2 * TRUTH))) < 0.03
    assert error(segment(rng.normal(5 + 0.6 * TRUTH, 0.5).round())) < 0.03


def test_hot_pixels_make_no_state_of_their_own(rng):
    image = rng.normal(TRUTH, 0.5)
    image[::50, ::50] = 1e9
    result = segment(image)
    assert pmc.error_rate(TRUTH, result.labels) < 0.02
    assert "for the fit: 9." in result.summary()


def test_a_shaded_object_does_not_take_the_darkest_background(rng):
    radius = np.hypot(ROW - 64, COLUMN - 64)
    shadow = 70 - 60 * np.exp(-np.abs(radius - 20) / 8)
    image = rng.normal(np.where(radius < 20, 220 - 3 * radius, shadow), 1)
    assert error(segment(image), radius < 20) < 0.005


@pytest.mark.parametrize("d", [1, 3])
def test_tiny_images_give_probabilities(rng, d):
    for height, width, k in [(1, 3, 2), (2, 2, 3), (3, 3, 2), (3, 4, 8), (9, 9, 32)]:
        assert_allclose(segment(rng.random((height, width, d)), k).probs.sum(axis=2), 1)


def test_a_small_object_in_a_large_image(rng):
    truth = np.zeros((600, 500), dtype=bool)
    truth[401:411, 77:87] = True
    assert (segment(rng.normal(5.0 * truth)).labels != truth).sum() < 10


@pytest.mark.parametrize(
    "truth", [TRUTH, ROW == COLUMN, (ROW + COLUMN) % 2, ROW + COLUMN == 0, ROW // 50, [[0, 1]]]
)
def test_clean_images_come_back_exactly(truth):
    truth = np.array(truth, dtype=int)
    for image in (255 * truth, np.dstack([truth, 3 * truth, -truth])):
        assert_array_equal(segment(image, truth.max() + 1).labels, truth)


@pytest.mark.parametrize("shape", [(1, 200), (200, 1), (2, 100), (100, 2, 1)])
def test_thin_images(rng, shape):
    truth = (np.arange(200) >= 80).reshape(shape)
    assert_array_equal(segment(rng.normal(truth, 0.1)).labels, truth.reshape(shape[:2]))


@pytest.mark.parametrize("d", [1, 3])
def test_missing_pixels_take_their_neighbours_state(rng, d):
    image = rng.normal(TRUTH[..., None], 0.5, (128, 128, d))
    image[rng.random(image.shape) < 0.2] = image[40:50, 45:55] = np.nan
    result = segment(image)
    assert error(result) < 0.02
    assert result.labels[40:50, 45:55].all()
    assert_array_equal(result.missing, np.isnan(image).all(axis=2))
    assert f"{result.missing.sum():,} are missing" in result.summary()
    pyplot.close(result.plot())


def test_from_a_file_to_a_file(rng, tmp_path):
    source = tmp_path / "in.png"
    Image.fromarray(rng.normal(700 + 40 * TRUTH, 10).astype(np.uint16)).save(source)
    result = segment(source)
    assert isinstance(result, latentia.Segmentation)
    assert error(result) < 0.005
    assert_array_equal(pmc.load_labels(result.save(tmp_path / "out.png")), result.labels)
    with pytest.raises(InputError, match="also an input"):
        result.save(source)


@pytest.mark.parametrize(
    ("image", "options", "message"),
    [
        (TRUTH, {"states": 1}, "states must be"),
        (TRUTH, {"states": "auto"}, "states must be"),
        (TRUTH, {"seed": -1}, "seed must be"),
        (TRUTH, {"states": 3}, "2 distinct"),
        (np.ones((5, 5)), {}, "1 distinct"),
        (np.full((5, 5), np.nan), {}, "every pixel"),
        (np.dstack([ROW, ROW * np.nan]), {}, "missing in channel 1"),
        (np.zeros((3, 40, 40)), {}, "at most 32 channels"),
        (np.zeros((0, 4)), {}, "has shape"),
        (ROW * 1e-200, {}, "rescale"),
        (ROW * 1j, {}, "real numbers"),
    ],
)
def test_bad_input(image, options, message):
    with pytest.raises(InputError, match=message):
        segment(image, **options)
