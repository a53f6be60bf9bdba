import re
import shlex
import sys
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from PIL import Image

import latentia
from latentia.cli import main
from latentia.exceptions import InputError
from latentia.plots.contents import contents_of
from tests.plots import gallery

HOSTILE = ["<script>alert(1)</script>", "=1+1", "$x^$", '{{ 7 * 7 }}"><img src=x>']


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.parts = [], [], []
        self.feed(html if isinstance(html, str) else html.read_text(encoding="utf-8"))
        self.text = " ".join(" ".join(self.parts).split())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.parts.append(data)

    @property
    def is_inert(self):
        inside = all(link.startswith(("data:image/png;", "#")) for link in self.links)
        return inside and not {"script", "link", "iframe"} & set(self.tags)


def test_a_chains_report_has_its_findings_and_a_call_that_repeats_them(tmp_path):
    result, held = gallery.growth()["result"], pyplot.get_fignums()
    page = Page(result.report(tmp_path / "a.html"))
    row = result.standard_errors().loc["margin[0].loc"]
    assert page.is_inert
    assert page.tags.count("img") == 7
    assert f"margin[0].loc {row.estimate:.3f} {row.lower:.3f} to {row.upper:.3f}" in page.text
    assert f"State 0 holds {result.probs[:, 0].mean():.0%} of the rows" in page.text
    assert gallery.growth()["verdict"].summary().splitlines()[0] in page.text
    assert f"latentia {latentia.__version__}, with the seed 0" in page.text
    (call,) = [part for part in page.parts if part.startswith("latentia.fit(")]
    again = eval(call, {"latentia": latentia, "data": result.dataset.observations.y})
    assert again.log_lik == result.log_lik
    assert pyplot.get_fignums() == held


def test_the_call_names_the_covariates_and_keeps_the_seasons():
    call = contents_of(gallery.sensor()["result"]).call
    options = eval(call.replace("latentia.fit(data, ", "dict("), {"covariates": "table"})
    assert (options["season"], options["covariates"], options["copulas"]) == (
        {24: 1},
        "table",
        None,
    )


def test_hostile_names_stay_text(tmp_path, rng):
    states = np.repeat([0, 1, 0, 1], 30)
    data = pd.DataFrame(3 * states[:, None] + rng.standard_normal((120, 4)), columns=HOSTILE)
    labels = pd.Series(np.array(HOSTILE[:2])[states]).where(np.arange(120) % 9 == 0)
    result = latentia.fit(data, 2, margins="norm", copulas=None, labels=labels)
    written = result.report(tmp_path / "a.html", "</pre><script>alert(2)</script>", check=False)
    for page in (Page(written), Page(result._repr_html_())):
        assert page.is_inert
        assert all(f"{name}: mean" in page.text for name in HOSTILE)
    assert "<script>alert(2)</script>" in Page(written).text


def test_a_populations_report(tmp_path):
    result = gallery.herd()["result"]
    page = Page(result.report(tmp_path / "a.html"))
    assert page.is_inert
    assert f"log Bayes factor {result.log_bayes_factor:.1f}" in page.text
    assert "Shrinkage" in Page(result._repr_html_()).text
    tracks = [chain.dataset.observations.y for chain in result.individuals]
    again = eval(contents_of(result).call, {"latentia": latentia, "sequences": tracks})
    assert again.log_ml == result.log_ml


def test_a_model_file_alone_has_a_report(tmp_path):
    loaded = latentia.load(gallery.growth()["result"].save(tmp_path / "model.toml"))
    text = Page(loaded.report(tmp_path / "a.html")).text
    assert "holds no data" in text
    assert "margin[0].loc" in text


def test_a_report_is_not_written_over_other_kinds_of_file(tmp_path):
    (data := tmp_path / "data.csv").write_text("y\n1\n")
    with pytest.raises(InputError, match=r"end its name in \.html"):
        gallery.growth()["result"].report(data)
    assert data.read_text() == "y\n1\n"


def run(monkeypatch, folder, *arguments):
    monkeypatch.chdir(folder)
    monkeypatch.setattr(sys, "argv", words := ["latentia", *arguments, "--report", "a b.html"])
    assert main() == 0
    page = Page(folder / "a b.html")
    assert page.is_inert
    assert shlex.join(words) in page.text
    return page.text


def test_the_command_for_subjects_reports(tmp_path, monkeypatch):
    table = gallery.trials()[1].rename(columns={"decade": HOSTILE[0]})
    table.assign(subject=[f"{HOSTILE[3]}{n}" for n in table["subject"]]).to_csv(
        tmp_path / "t.csv", index=False
    )
    models = "-m", "rw1a1b", "-m", "rw2a1b"
    text = run(
        monkeypatch,
        tmp_path,
        "subjects",
        "t.csv",
        *models,
        "--covariate",
        HOSTILE[0],
        "--seed",
        "4",
    )
    assert "Of 2 models, rw1a1b explains" in text
    assert re.search(r"typical subject's alpha is 0\.\d+, and 95 % of subjects lie from 0", text)
    assert f"alpha {HOSTILE[0]}" in text
    assert f"{HOSTILE[3]}23" in text
    assert "the seed 4" in text


def test_the_command_for_images_reports(tmp_path, monkeypatch, rng):
    pixels = rng.integers(60, size=(32, 32)) + 150 * (np.arange(32) < 8)
    Image.fromarray(pixels.astype(np.uint8)).save(tmp_path / "a.png")
    text = run(monkeypatch, tmp_path, "segment", "a.png", "--seed", "3")
    assert "0 75.0%" in text
    assert "the seed 3" in text
