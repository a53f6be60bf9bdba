import numpy as np
import pytest

from latentia import pmc
from latentia.exceptions import InputError
from tests.oracles import chains, models

GREY = models.plain(means=(0, 2))
COLOUR = models.tables(
    "HMC-IN", models.STICKY, [models.mvn([m] * 3, np.eye(3).tolist()) for m in (0, 2)]
)


@pytest.mark.parametrize(("tables", "shape"), [(GREY, (9, 14)), (COLOUR, (14, 9, 3))])
def test_classification_is_that_of_the_scanned_pixels(rng, tables, shape):
    model, image = pmc.PMCModel.from_dict(tables), rng.normal(1, 1.5, shape)
    labels, probs, log_lik = pmc.classify_image(model, image)
    columns, rows = pmc.peano_path(shape[:2]).T
    assert log_lik == pytest.approx(chains.log_likelihood(tables, image[rows, columns]))
    np.testing.assert_allclose(probs[rows, columns], pmc.classify(model, image[rows, columns])[1])
    np.testing.assert_array_equal(labels, probs.argmax(axis=2))


@pytest.mark.parametrize("estimator", [pmc.ice_image, pmc.sem_image])
def test_estimation_finds_the_levels(rng, estimator):
    truth, calls = np.hypot(*np.ogrid[-30:30, -35:35]) < 22, []
    image = np.ma.masked_array(rng.normal(4.0 * truth - 1), rng.random(truth.shape) < 0.05)
    settings = {"fit_margins": True, "max_iter": 12}
    model, trace = estimator(
        pmc.PMCModel.from_dict(GREY), image, settings, lambda *a: calls.append(a)
    )
    assert [margin.centre for margin in model.margins] == pytest.approx([-1, 3], abs=0.1)
    assert len(calls) == len(trace)
    assert np.mean(pmc.classify_image(model, image)[0] != truth) < 0.01


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (np.zeros((4, 4, 3)), "model has 1 channel"),
        (np.zeros(4), "has shape"),
        ("a.png", "not a path"),
        ([[0, 0, 0], [0, 0, np.inf]], "row 1, column 2"),
    ],
)
def test_bad_images(image, message):
    with pytest.raises(InputError, match=message):
        pmc.classify_image(pmc.PMCModel.from_dict(GREY), image)


def test_an_impossible_value_is_placed_in_the_image():
    tables, image = pmc.PMCModel.from_dict(GREY).raw, np.ones((4, 6))
    for block in tables["margins"]:
        block.update(dist="expon", params={"scale": 1.0})
    image[3, 1] = -1
    with pytest.raises(InputError, match="row 3, column 1"):
        pmc.classify_image(pmc.PMCModel.from_dict(tables), image)
