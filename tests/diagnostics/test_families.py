import math

import numpy as np
import pytest
from scipy import stats

from latentia import copulas
from latentia import diagnostics as d
from latentia.exceptions import InputError
from tests.oracles.diagnostics import bartlett

A, B = np.random.default_rng(0).normal([[0.3], [0]], size=(2, 60))
W = np.random.default_rng(1).random(60) * (np.arange(60) % 7 > 0)


def fits(truth, names, seed=0, n=400, method="tau"):
    uv = truth.sample(n, [seed, 1])
    return [copulas.FAMILIES[name].fit(uv, method) for name in names]


def test_vuong_without_lags_is_a_z_test():
    result = d.vuong_test(A, B, bandwidth=0, k_a=3, correction="schwarz", names=("x", "y"))
    z = ((A - B).sum() - math.log(60)) / (A - B).std() / math.sqrt(60)
    assert (result.statistic, result.p_value) == pytest.approx((z, 2 * stats.norm.sf(abs(z))))
    assert result.swapped().names == ("y", "x")
    assert "x against y" in str(result)


@pytest.mark.parametrize(("kind", "power"), [("sum", 0.5), ("kish", 1)])
def test_vuong_with_weights_and_lags(kind, power):
    mean = np.average(A - B, weights=W)
    expected = mean * W.sum() / math.sqrt(bartlett(W**power * (A - B - mean), 3))
    unseen = np.where(W > 0, A, np.nan)
    assert d.vuong_test(unseen, B, W, bandwidth=3, n_eff=kind).statistic == pytest.approx(expected)


def test_clarke_is_the_sign_test():
    tied = np.r_[A[:5], B[5:]]
    result, wins = d.clarke_test(A, tied, bandwidth=0), int((A > tied).sum())
    assert (result.method, result.count, result.n_trials) == ("exact", wins, 55)
    assert result.p_value == pytest.approx(stats.binomtest(wins, 55).pvalue)
    assert result.swapped().count == 55 - wins
    signs = np.sign(A - B)
    expected = signs.sum() / math.sqrt(bartlett(signs, 2))
    assert d.clarke_test(A, B, bandwidth=2).statistic == pytest.approx(expected)


@pytest.mark.parametrize("test", [d.vuong_test, d.clarke_test])
def test_edge_cases(test):
    impossible = np.r_[-np.inf, A[1:]]
    outcomes = [test(*pair) for pair in ((A, A), (impossible, B), (impossible, impossible))]
    assert [r.method for r in outcomes] == ["degenerate", "infinite", "undetermined"]
    assert [r.decision for r in outcomes] == ["tie", "B", "undetermined"]
    assert [r.preferred for r in outcomes] == [None, "B", None]


def test_the_rank_terms_of_arrays_are_those_of_fits():
    a, b = fits(copulas.CopulaFrank(0.4), ["Clayton", "GH"], method="mle")
    du, dv = d.margin_correction_derivatives(a.copula, b.copula, a.uv)
    logs = [fit.copula.logpdf_array(a.uv) for fit in (a, b)]
    by_hand = d.vuong_test(*logs, uv=a.uv, dm_du=du, dm_dv=dv, bandwidth=0)
    held = d.vuong_test(a, b, bandwidth=0)
    assert (by_hand.ranks, held.estimated, held.names) == (True, True, ("Clayton", "GH"))
    assert held.sd**2 == pytest.approx(by_hand.sd**2 + 1 / 400)


def test_clarke_holds_its_level_only_with_the_fits():
    plain = held = 0
    for seed in range(30):
        pair = fits(copulas.CopulaFrank(0.4), ["Clayton", "SClayton"], seed, method="mle")
        plain += not d.clarke_test(*(fit.copula.logpdf_array(fit.uv) for fit in pair)).tie
        held += not d.clarke_test(*pair, B=40).tie
    assert held <= 5 < 10 <= plain


def test_the_pretest_tells_apart_only_families_that_differ():
    same = [fits(copulas.CopulaProduct(), ["Gauss", "Frank"], seed) for seed in range(60)]
    assert np.mean([d.omega2_test(*pair).p_value for pair in same]) == pytest.approx(0.5, abs=0.1)
    gated = d.vuong_test(*same[0], pretest_omega2=True)
    assert (gated.method, gated.decision) == ("omega2_pretest", "tie")
    pair = fits(copulas.CopulaClayton(0.4), ["Clayton", "GH"])
    assert d.vuong_test(*pair, pretest_omega2=True).decision == "A"
    bound = d.omega2_test(A / 9, B / 9, k_b=2)
    assert bound.conservative
    assert bound.p_value == pytest.approx(stats.chi2(3).sf(60 * np.var((A - B) / 9)))


def test_a_matrix_holds_each_pairs_test():
    logs = {"a": A, "b": B, "far": B - 3 + A / 9, "void": np.full(60, np.nan)}
    matrix = d.comparison_matrix(logs, W, n_params=dict.fromkeys(logs, 1), bandwidth=2)
    np.testing.assert_array_equal(matrix.statistic, -matrix.statistic.T)
    assert matrix.statistic[0, 1] == d.vuong_test(A, B, W, bandwidth=2).statistic
    assert matrix.decision[2] == ["a", "b", "—", "undetermined"]
    assert d.confidence_set(logs).excluded[-1] == "far"


def test_adjustments_for_one_reference():
    logs = dict(zip("abcd", np.random.default_rng(3).normal(size=(4, 60)), strict=True))
    raw, holm, flat = (
        np.array(sorted(d.confidence_set(logs, best="b", adjust=adjust).p_adjusted.values()))
        for adjust in (None, "holm", "bonferroni")
    )
    np.testing.assert_allclose(holm, np.minimum(np.maximum.accumulate(raw * [3, 2, 1]), 1))
    np.testing.assert_allclose(flat, np.minimum(3 * raw, 1))


def test_the_confidence_set_keeps_equals_where_pairwise_tests_do_not():
    rng, lost = np.random.default_rng(0), {"mcs": 0, None: 0}
    for _ in range(100):
        logs = dict(zip("abcdef", rng.normal(size=(6, 200)), strict=True))
        for adjust in lost:
            lost[adjust] += bool(d.confidence_set(logs, adjust=adjust, B=199).excluded)
    assert lost["mcs"] <= 12 < 25 <= lost[None]


def test_a_ranking_of_fits_is_a_set_of_candidates():
    ranking = copulas.fit_best(
        copulas.CopulaClayton(0.5).sample(600, 0), ["GH", "Clayton", "Frank"]
    )
    assert d.confidence_set(ranking).members == ["Clayton"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: d.vuong_test(A, B[1:]), r"B's log-densities must have shape \(60,\)"),
        (lambda: d.vuong_test(A, B, 0 * W), "all zero"),
        (lambda: d.vuong_test(A, B, ranks=True), "margin_correction_derivatives"),
        (lambda: d.vuong_test(A, *fits(copulas.CopulaGH(0.3), ["GH"])), "only fits"),
        (
            lambda: d.vuong_test(*(fits(copulas.CopulaGH(0.3), ["GH"], s)[0] for s in (0, 1))),
            "same",
        ),
        (lambda: d.clarke_test(A, B, method="exact"), "bandwidth=0"),
        (lambda: d.comparison_matrix({"a": A}, bandwith=1), "did you mean 'bandwidth'"),
        (lambda: d.comparison_matrix({"a": A}, n_params={}), "a needs a number"),
        (lambda: d.confidence_set({}), "dict"),
        (lambda: d.confidence_set({"a": A}, best="z"), "best"),
        (lambda: d.confidence_set({"a": A}, adjust="sidak"), "adjust"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(InputError, match=message):
        call()
