import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from latentia import pmc
from tests.oracles import models

TRUTH = np.hypot(*np.ogrid[-20:20, -25:25]) < 15


@pytest.fixture(autouse=True)
def _files(run, rng):
    pixels = rng.normal(90 + 70 * TRUTH[..., None], 20, (40, 50, 3)).clip(0, 255).astype(np.uint8)
    files = {"colour": pixels, "grey": pixels[..., 0], "truth": TRUTH, "small": TRUTH[:9]}
    for name, values in files.items():
        Image.fromarray(values).save(f"{name}.png")
    Image.new("LA", (50, 40)).save("clear.png")
    Path("cut.png").write_bytes(Path("grey.png").read_bytes()[:200])
    pmc.PMCModel.from_dict(models.plain(means=(0.2, 0.8))).save("m.toml")


def error_rate(out):
    return float(re.search(r"Error rate: (\S+)%", out)[1])


@pytest.mark.parametrize(("image", "d"), [("grey.png", 1), ("colour.png", 3)])
def test_segment_then_classify_with_its_model(run, image, d):
    status, out, _ = run(
        f"segment {image} -o s.png --save s.toml --plot f.png --probs p.npy --ref-image truth.png"
    )
    labels = pmc.load_labels("s.png")
    assert (status, pmc.PMCModel("s.toml").d, Path("f.png").exists()) == (0, d, True)
    assert error_rate(out) == pytest.approx(100 * np.mean(labels != TRUTH), abs=0.005)
    assert error_rate(out) < 1
    np.testing.assert_array_equal(np.load("p.npy").argmax(axis=2), labels)
    assert error_rate(run(f"classify-image -m s.toml -i {image} --ref-image truth.png")[1]) < 2
    assert np.mean(pmc.load_labels("segmentation.png") != TRUTH) < 0.02


def test_the_default_output_replaces_nothing(run):
    assert "Wrote colour_states.png" in run("segment colour.png -k 3")[1]
    out = run("segment colour.png --gray")[1]
    assert "Wrote colour_states_2.png" in out
    assert "channel" not in out


@pytest.mark.parametrize("algorithm", ["ice", "sem --sem-seed 1 --max-iter 80", "mle"])
def test_estimate_image(run, algorithm):
    line = "estimate-image -m m.toml -i grey.png --ref-image truth.png --fit-margins --algorithm"
    status, out, _ = run(f"{line} {algorithm}")
    assert status == 0
    assert error_rate(out) < 2
    means = sorted(255 * margin.centre for margin in pmc.PMCModel("fitted.toml").margins)
    assert means == pytest.approx([90, 160], abs=3)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("segment absent.png", "absent.png: No such file"),
        ("segment m.toml", "not an image"),
        ("segment cut.png", "cannot read the image cut.png"),
        ("segment grey.png -o grey.png", "also an input"),
        ("segment grey.png -o s.jpg", "end its name"),
        ("segment grey.png --plot f.xyz", "end its name"),
        ("segment grey.png -k 99", "states must be"),
        ("segment truth.png -k 3", "2 distinct"),
        ("segment grey.png --ref-image small.png", "9 rows of 50 pixels"),
        ("classify-image -m m.toml -i colour.png --color", "model has 1 channel"),
        ("classify-image -m m.toml -i grey.png --ref-image truth.png -o truth.png", "an input"),
        ("classify-image -m m.toml -i clear.png", "every pixel of the image is missing"),
        ("estimate-image -m m.toml -i clear.png", "every pixel of the image is missing"),
        ("estimate-image -m m.toml -i grey.png -o m.toml", "also an input"),
    ],
)
def test_failures_are_one_line_and_write_nothing(run, line, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    status, _, errors = run(line)
    assert (status, errors.count("\n")) == (1, 1)
    assert message in errors
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
