"""Standard errors of a Gaussian chain at its maximum, against statsmodels' Markov regression."""

from collections.abc import Iterator

import numpy as np
from statsmodels.tsa.regime_switching.markov_regression import MarkovRegression

from benchmarks.coverage import series, two_states
from benchmarks.harness import compare
from latentia import pmc


def row(n: int) -> str:
    y = series(two_states(None), n, 0.0, seed=0)
    model = pmc.mle(two_states(None), y)[0]
    means, sds = np.transpose([[margin.centre, margin.spread] for margin in model.margins])
    peer = MarkovRegression(y, 2, switching_variance=True)
    at = np.r_[model.transition_A[:, 0], means, sds**2]

    def ours() -> np.ndarray:
        se = pmc.standard_errors(model, y).se.to_numpy()
        return np.r_[se[[0, 2, 4, 6]], 2 * sds * se[[5, 7]]]

    def theirs() -> np.ndarray:
        return np.sqrt(np.linalg.inv(-peer.hessian(at)).diagonal())

    work = f"standard errors, 2 states, N = {n:,}"
    return compare(work, ours, "statsmodels", theirs, lambda a, b: np.allclose(a, b, rtol=0.01))


def rows() -> Iterator[str]:
    return map(row, (1_000, 100_000))
