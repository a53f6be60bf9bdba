"""Loading, checking and saving model files."""

import pickle
import tomllib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from latentia.exceptions import CopulaNotAvailableError, CopulaParameterError, InputError
from latentia.pmc import PMCModel, StateMissingness, Variant, forward, ice, simulate
from tests.oracles.models import JOINT, KINDS, STICKY, example, mvn, noise, norm, plain, tables

build = PMCModel.from_dict
ABSENT = object()

TEXT = """\
# River flow, in m³/s.
[model]
name = "river"  # as on the map
variant = "HMC-DN"
K = 2
station = 4711

[prior]
A = [
    [0.9, 0.1],  # from low water
    [0.3, 0.7],
]

# Floods come first here.
[[margins]]
i = 1
dist = "gamma"
params = { a = 9.0, scale = 1.0 }  # no loc
colour = "red"

[[margins]]
i = 0
dist = "lognorm"
params = { s = 0.4, scale = 2.0 }

[[copulas]]
i = 1
j = 1
name = "Student"  # heavy tails
tau = 0.4
df = 7.0

[[copulas]]
i = 0
j = 0
name = "GH"
tau = 0.6

[[copulas]]
i = 1
j = 0
name = "Prod"
tau = 0.0

[[copulas]]
i = 0
j = 1
name = "Frank"
tau = -0.1

[ice]
max_iter = 2  # enough

[notes]
gauged = 2021-03-04
"""
COMMENTS = [line[line.index("#") :] for line in TEXT.splitlines() if "#" in line]


@pytest.fixture
def river(tmp_path):
    (path := tmp_path / "river.toml").write_text(TEXT, encoding="utf-8")
    return path


def edited(raw, place, value):
    """The tables with one value, named by a dotted path, replaced or removed."""
    *parents, last = (int(key) if key.isdigit() else key for key in place.split("."))
    node = raw
    for key in parents:
        node = node[key]
    if value is ABSENT:
        del node[last]
    else:
        node[last] = value
    return raw


def test_a_file_is_read_by_index_and_not_by_order(river):
    model = PMCModel(river)
    assert (model.name, model.variant, model.path) == ("river", Variant.HMC_DN, river)
    assert (model.K, model.d, model.N_default, model.margin_structure) == (2, 1, 5000, "state")
    assert_allclose(model.stationary_pi, [0.75, 0.25])
    assert_allclose(model.prior_p, [[0.675, 0.075], [0.075, 0.175]])
    assert [model.copula(*pair).name for pair in np.ndindex(2, 2)] == [
        "GH", "Frank", "Prod", "Student"
    ]  # fmt: skip
    assert model.copula(1, 1).params == {"tau_k": 0.4, "df": 7.0}
    law = stats.gamma(9)
    found = model.pdf(1, None, 8), model.cdf(1, 0, 8), model.ppf(1, 1, 0.2)
    assert found == pytest.approx((law.pdf(8), law.cdf(8), law.ppf(0.2)))
    assert (model.ice_config(), model.sem_config()) == ({"max_iter": 2}, {})
    assert model.n_params == 2 + 4 + 4


def test_a_joint_law_gives_transitions_and_a_zero_row_for_an_absent_state():
    model = build(example("PMC-IN", 3, matrix=[[6, 1, 0], [1, 2, 0], [0, 0, 0]]))
    assert_allclose(model.stationary_pi, [0.7, 0.3, 0])
    assert_allclose(model.transition_A, [[6 / 7, 1 / 7, 0], [1 / 3, 2 / 3, 0], [0, 0, 0]])


def test_a_model_cannot_be_changed_through_what_went_in_or_comes_out():
    model = build(raw := example("PMC", ice={"candidates": ["GH"]}))
    before = repr(model.raw)
    raw["ice"]["candidates"].clear()
    model.raw["margins"][0]["params"]["loc"] = 99
    model.margin_blocks()[0]["params"]["loc"] = 99
    model.ice_config()["candidates"].clear()
    model.prior_p[:] = model.transition_A[:] = 0
    with pytest.raises(AttributeError, match="immutable"):
        model.name = "other"
    assert repr(model.raw) == before


@pytest.mark.parametrize(
    ("kind", "lookup", "message"),
    [
        ("HMC-IN", lambda model: model.margin(2), "0 to 1"),
        ("HMC-IN", lambda model: model.margin(-1), "0 to 1"),
        ("HMC-DN", lambda model: model.copula(0, 2), "0 to 1"),
        ("HMC-IN", lambda model: model.copula(0, 0), "no copulas"),
        ("PMC-pair", lambda model: model.margin(0), "give j"),
        ("HMC-IN", lambda model: model.save(), "needs a path"),
    ],
)
def test_asking_for_what_a_model_lacks(kind, lookup, message):
    with pytest.raises(InputError, match=message):
        lookup(build(example(kind)))


BROKEN = {
    "HMC-DN": [
        ("model", ABSENT, "model is missing"),
        ("model", 3, "model"),
        ("model.variant", ABSENT, "variant is missing"),
        ("model.variant", "HMM", "variant.*HMC-IN"),
        ("model.K", 0, "model.K"),
        ("model.K", 2.5, "model.K"),
        ("model.K", 10**9, "model.K"),
        ("model.K", 3, "3×3"),
        ("model.d", 0, "model.d"),
        ("model.d", 2, "one channel"),
        ("model.N_default", 0, "N_default"),
        ("model.N_defualt", 10, "did you mean 'N_default'"),
        ("model.margin_structure", "both", "margin_structure"),
        ("model.margin_structure", "pair", "a block for each i and j"),
        ("model.format_version", 3, "version 3; upgrade"),
        ("prior", ABSENT, "prior is missing"),
        ("prior", {"p": JOINT}, "matrix A"),
        ("prior.A", [[0.5, 0.5], [1.0]], "2×2"),
        ("prior.A", [[0.5, 0.5], [0.5, 0.5001]], "row 1 of A sums to 1.0001"),
        ("prior.A", [[1.2, -0.2], [0.5, 0.5]], r"A\[0\]\[1\]"),
        ("prior.A", [[np.nan, 1], [0.5, 0.5]], r"A\[0\]\[0\]"),
        ("margins", [], "margins"),
        ("margins.1", ABSENT, "i = 1 is absent"),
        ("margins.1.i", 0, "i = 0 occurs twice"),
        ("margins.1.i", 2, "out of range"),
        ("margins.1.i", -1, "out of range"),
        ("margins.1.j", 0, "every block has a j"),
        ("margins.0.dist", ABSENT, "dist is missing"),
        ("margins.0.dist", "normal", "unknown margin 'normal'"),
        ("margins.0.dist", "describe", "unknown margin"),
        ("margins.0.dist", "geom", "discrete"),
        ("margins.0.params.scale", -1, "i = 0: .*scale must be positive"),
        ("margins.0.params.scale", 0, "scale must be positive"),
        ("margins.0.params.loc", np.inf, "loc must be a finite number"),
        ("margins.0.params.loc", "0", "loc must be a finite number"),
        ("margins.0.params.mu", 0, "takes loc, scale, not 'mu'"),
        ("margins.1.params.df", ABSENT, "needs the parameter df"),
        ("margins.1.params.df", -2, "domain"),
        ("margins.0.candidates", [], "candidates"),
        ("margins.0.candidates", ["gama"], "unknown margin 'gama'"),
        ("copulas", ABSENT, "4 blocks are needed"),
        ("copulas.3", ABSENT, "i = 1, j = 1 is absent"),
        ("copulas.3.j", 0, "occurs twice"),
        ("copulas.3.j", 2, "out of range"),
        ("copulas.0.tau", ABSENT, "i = 0, j = 0: tau is missing"),
        ("missingnes", {"mechanism": "ignorable"}, "did you mean 'missingness'"),
        ("missingness", {}, "mechanism must be"),
        ("missingness", {"mechanism": "random"}, "mechanism must be"),
        ("missingness", {"mechanism": "ignorable", "rates": [0, 0]}, "takes the keys"),
        ("missingness", {"mechanism": "state"}, "takes the keys"),
        ("missingness", {"mechanism": "state", "rates": [0.1]}, "each of the 2 states"),
        ("missingness", {"mechanism": "state", "rates": [0.1, 1.1]}, r"in \[0, 1\]"),
        ("missingness", {"mechanism": "state", "rates": 0.1}, "list of numbers"),
        (
            "missingness",
            {"mechanism": "state-markov", "onset": [0, 0.1], "persistence": [1, 0.5]},
            "onset 0 with persistence 1",
        ),
    ],
    "PMC-IN-pair": [
        ("prior", {"A": STICKY}, "matrix p"),
        ("prior.p", STICKY, "p sums to 2"),
        ("margins.2", ABSENT, "i = 1, j = 0 is absent"),
        ("margins.2.j", ABSENT, "every block has a j"),
        ("model.d", 2, "multivariate_normal"),
    ],
    "PMC-IN-pair-vector": [
        ("model.d", 3, "3 channels"),
        ("model.d", ABSENT, "univariate"),
        ("margins.0.params.cov", ABSENT, "takes mean and cov"),
        ("margins.0.params.mean", [0, 0, 0], "shape"),
        ("margins.0.params.mean", [0, np.nan], "finite"),
        ("margins.0.params.cov", [[1, 0], [0]], "matrix"),
        ("margins.0.params.cov", [[1, 0.5], [0, 1]], "symmetric"),
        ("margins.0.params.cov", [[1, 2], [2, 1]], "positive semi-definite"),
        ("margins.0.params.cov", [[1e-12, 2e-12], [2e-12, 1e-12]], "positive semi-definite"),
        ("margins.0.params.cov", [[1, 0], [0, -1]], "positive semi-definite"),
    ],
}


@pytest.mark.parametrize(
    ("kind", "place", "value", "message"),
    [pytest.param(kind, *row, id=f"{row[0]}: {row[2]}") for kind in BROKEN for row in BROKEN[kind]],
)
def test_a_broken_rule_is_named_with_its_file(kind, place, value, message):
    with pytest.raises(InputError, match=f"^mine.toml.*{message}"):
        build(edited(example(kind), place, value), "mine.toml")


@pytest.mark.parametrize(
    ("place", "value", "error"),
    [
        ("0.name", "clayton", CopulaNotAvailableError),
        ("0.tau", -0.2, CopulaParameterError),
        ("0.tau", 1.0, CopulaParameterError),
        ("1.tau", 0.3, CopulaParameterError),
        ("2.df", 2.0, CopulaParameterError),
        ("3.tau", np.nan, CopulaParameterError),
        ("3.name", "Prod", CopulaParameterError),
    ],
)
def test_a_broken_copula_is_named_by_its_pair(place, value, error):
    with pytest.raises(error, match="i = {}, j = {}".format(*divmod(int(place[0]), 2))):
        build(edited(example("PMC"), f"copulas.{place}", value))


def test_hidden_markov_variants_refuse_pair_margins():
    with pytest.raises(InputError, match="one margin per state"):
        build(tables("HMC-IN", STICKY, [norm()] * 4))


@pytest.mark.parametrize(
    "content", [b"[model", b"\xff\xfe[\x00", b"a = " + b"[" * 5000], ids=["cut", "UTF-16", "deep"]
)
def test_a_file_that_is_not_toml(river, content):
    river.write_bytes(content)
    with pytest.raises(InputError, match=r"river\.toml is not a model file"):
        PMCModel(river)


class TestTolerated:
    def test_candidates_for_several_channels_change_nothing(self, caplog):
        raw = example("HMC-IN-vector")
        bare, settings = build(raw), {"fit_margins": True, "max_iter": 2}
        raw["margins"][0]["candidates"] = ["norm", "gamma"]
        y = simulate(bare, 100, seed=0)[1]
        assert ice(build(raw), y, settings)[1].log_liks == ice(bare, y, settings)[1].log_liks
        assert "candidates of a multivariate_normal margin are ignored" in caplog.text

    def test_a_sum_that_is_nearly_one_is_left_as_it_is(self):
        matrix = [[0.33333, 0.66666], [0.5, 0.5]]
        assert build(plain(matrix=matrix)).transition_A.tolist() == matrix

    def test_an_asymmetric_joint_law_is_a_warning(self, caplog):
        assert build(example("PMC-IN", matrix=[[4, 3], [1, 2]])).prior_p[0, 1] == 0.3
        assert "not symmetric" in caplog.text

    def test_copulas_of_a_variant_without_any_are_ignored_with_a_warning(self, caplog):
        assert build(edited(example("HMC-DN"), "model.variant", "HMC-IN")).copulas == ()
        assert "ignored" in caplog.text

    def test_extras_have_defaults_and_those_of_other_families_are_ignored(self):
        raw = edited(edited(example("PMC"), "copulas.2.df", ABSENT), "copulas.0.df", 9.0)
        assert build(raw).copula(1, 0).params["df"] == 4
        assert build(raw).copula(0, 0).params == {"tau_k": 0.4}

    def test_pair_blocks_declared_as_state_margins_give_their_first_column(self, caplog, tmp_path):
        raw = tables("HMC-IN", STICKY, [norm(0), norm(0), norm(3), norm(4)])
        model = build(edited(raw, "model.margin_structure", "state"))
        assert model.margin_blocks() == plain()["margins"]
        assert len(caplog.records) == 1
        assert "i = 1, j = 1" in caplog.text
        assert PMCModel(model.save(tmp_path / "m.toml")).margin_blocks() == plain()["margins"]

    def test_numpy_values_in_a_dictionary(self, tmp_path):
        raw = tables("HMC-IN", [[1]], [mvn(np.zeros(2), np.eye(2))])
        raw["model"].update(K=np.int64(1), variant=Variant.HMC_IN)
        saved = PMCModel(build(raw).save(tmp_path / "m.toml"))
        assert saved.margin(0).params == {"mean": [0, 0], "cov": [[1, 0], [0, 1]]}

    def test_a_byte_order_mark_and_windows_line_ends(self, river):
        river.write_bytes(b"\xef\xbb\xbf" + TEXT.replace("\n", "\r\n").encode())
        assert PMCModel(PMCModel(river).save()).name == "river"


class TestSaving:
    def test_an_unchanged_model_gains_only_its_format_version(self, river):
        assert PMCModel(river).save() == river
        assert river.read_text("utf-8").replace("format_version = 1\n", "") == TEXT
        assert tomllib.loads(river.read_text("utf-8"))["model"]["format_version"] == 1

    def test_a_fit_keeps_comments_and_unknown_keys(self, river, tmp_path):
        model = PMCModel(river)
        y = simulate(model, 300, 0)[1]
        fitted = ice(model, y, {"fit_margins": True, "candidates": ["Gauss"]})[0]
        with pytest.raises(InputError, match="needs a path"):
            fitted.save()  # it must not replace its start by accident
        text = (path := fitted.save(tmp_path / "fitted.toml")).read_text("utf-8")
        assert [comment for comment in COMMENTS if comment not in text] == []
        before, after = tomllib.loads(TEXT), tomllib.loads(text)
        assert (after["notes"], after["ice"]) == (before["notes"], before["ice"])
        assert (after["model"]["station"], after["margins"][0]["colour"]) == (4711, "red")
        assert after["margins"][0]["params"].keys() == {"a", "scale"}
        assert after["copulas"][0].keys() == {"i", "j", "name", "tau"}  # df went with Student
        assert forward(PMCModel(path), y)[1] == pytest.approx(forward(fitted, y)[1], abs=1e-10)
        assert river.read_text("utf-8") == TEXT

    @pytest.mark.parametrize("kind", KINDS)
    @pytest.mark.parametrize("k", [1, 3])
    def test_round_trips(self, kind, k, tmp_path):
        raw = example(kind, k, missingness={"mechanism": "state", "rates": [0.25] * k})
        model, y = build(raw), noise(kind, 10)
        assert model.raw == raw
        loaded = PMCModel(model.save(tmp_path / "m.toml"))
        assert loaded.raw == edited(raw, "model.format_version", 1)
        for other in (loaded, pickle.loads(pickle.dumps(model))):
            assert forward(other, y)[1] == forward(model, y)[1]

    @given(st.text(), st.floats(-1e300, 1e300), st.floats(1e-300, 1e300))
    def test_any_name_and_number_come_back_exactly(self, tmp_path_factory, name, loc, scale):
        model = build(edited(plain((loc, 0), (scale, 1)), "model.name", name))
        loaded = PMCModel(model.save(tmp_path_factory.getbasetemp() / "any.toml"))
        assert (loaded.name, loaded.margin(0).params) == (name, {"loc": loc, "scale": scale})

    def test_a_mechanism_can_be_added_and_dropped(self, river):
        PMCModel(river).with_missingness(StateMissingness((0.1, 0.2))).save(river)
        assert PMCModel(river).missingness == StateMissingness((0.1, 0.2))
        PMCModel(river).with_missingness(None).save(river)
        assert "missingness" not in river.read_text("utf-8")

    def test_a_newer_format_is_refused_before_anything_else_is_judged(self, river):
        river.write_text('[model]\nformat_version = 99\nvariant = "new"\n')
        with pytest.raises(InputError, match="format version 99; upgrade latentia"):
            PMCModel(river)
