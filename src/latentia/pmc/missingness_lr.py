"""Does the pattern of missing rows depend on the hidden state? A likelihood-ratio test."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.special import chdtrc

from latentia._numerics.bootstrap import monte_carlo_p, replicates, valid
from latentia._numerics.parallel import numerical_work
from latentia._validation import generator, validated, whole_number
from latentia.exceptions import InputError, PMCError
from latentia.pmc.estimation.direct import ascend, climb
from latentia.pmc.estimation.iterative import ice
from latentia.pmc.estimation.multistart import Progress
from latentia.pmc.estimation.posterior import Posterior
from latentia.pmc.estimation.settings import IceSettings, MleSettings
from latentia.pmc.missingness import MECHANISMS, StateMarkovMissingness
from latentia.pmc.model import PMCModel
from latentia.pmc.observations import Observations
from latentia.pmc.observing import observe
from latentia.pmc.steps import filter_chain
from latentia.pmc.uncertainty.replicas import simulate_like

Fit = tuple[PMCModel, float]


@dataclass(frozen=True)
class MissingnessLRTest:
    """Both fits are maxima over all parameters, so each `sup_log_lik` equals its `log_lik`.

    `profile_log_liks` maximises each hypothesis's mechanism alone, at each fit's chain.
    """

    alternative: str
    null: str
    statistic: float
    df: int
    p_value: float
    p_value_bootstrap: float
    n_bootstrap: int
    n_bootstrap_valid: int
    bootstrap_statistics: tuple[float, ...]
    log_lik_null: float
    log_lik_alt: float
    null_model: PMCModel
    alt_model: PMCModel
    null_params: dict[str, Any]
    alt_params: dict[str, Any]
    n_obs: int
    n_missing: int
    sup_log_lik_null: float
    sup_log_lik_alt: float
    profile_log_liks: dict[str, float]
    statistic_fits: float

    def summary(self) -> str:
        def rates(table: dict[str, Any]) -> str:
            lists = ((key, values) for key, values in table.items() if key != "mechanism")
            return "; ".join(
                f"{key} {', '.join(f'{v:.4f}' for v in values)}" for key, values in lists
            )

        lines = [
            f"Missingness: {self.alternative} against {self.null}, "
            f"with {self.n_missing:,} of {self.n_obs:,} rows missing.",
            f"Null:        log-likelihood {self.log_lik_null:.3f}; {rates(self.null_params)}",
            f"Alternative: log-likelihood {self.log_lik_alt:.3f}; {rates(self.alt_params)}",
            f"LR = {self.statistic:.3f} on {self.df} degrees of freedom, p = {self.p_value:.3g}",
        ]
        if self.n_bootstrap:
            valid = f"{self.n_bootstrap_valid} of {self.n_bootstrap} replicates"
            lines.append(f"Bootstrap p = {self.p_value_bootstrap:.3g}, from {valid}")
        return "\n".join(lines)


@dataclass
class _Hypotheses:
    alternative: str
    null: str
    settings: IceSettings

    def _maximum(self, model: PMCModel, data: Observations, mechanism: str) -> Fit:
        shared = self.settings.model_dump(include={"fit_margins", "gap_nodes"})
        settings = MleSettings.model_validate({**shared, "missingness": mechanism})
        run = climb(ascend(model, data, settings), settings.max_iter)
        return run.models[-1], run.log_liks[-1]

    def _common(self, fit: Fit, data: Observations, kind: str) -> Fit:
        """An ignorable fit, with the best mechanism that is the same in every state."""
        counts = data.mask_counts(np.full((fit[0].K, len(data)), 1 / fit[0].K))
        mechanism = MECHANISMS[kind].common(counts)
        return fit[0].with_missingness(mechanism), fit[1] + float(mechanism.log_lik(counts).sum())

    def fits(self, model: PMCModel, data: Observations) -> tuple[Fit, Fit]:
        ignorable = self._maximum(model.with_missingness(None), data, "model")
        null = self._common(ignorable, data, self.alternative if self.null == "common" else "state")
        start = null[0]
        if self.null == "state":
            null = self._maximum(start, data, "state")
            rates = null[0].missingness.rates  # type: ignore[union-attr]
            start = null[0].with_missingness(StateMarkovMissingness(rates, rates))
        return null, self._maximum(start, data, self.alternative)

    def profile(self, model: PMCModel, data: Observations, kind: str) -> float:
        """The log-likelihood, maximised over the mechanism alone."""
        nodes, ignorable = self.settings.gap_nodes, model.with_missingness(None)
        plain = ignorable, filter_chain(ignorable, data, nodes).log_lik
        model, log_lik = self._common(plain, data, self.alternative if kind == "common" else kind)
        for iteration in range(0 if kind == "common" else 100):
            posterior = Posterior.under(model, data, nodes)
            if iteration and posterior.log_lik < log_lik + 1e-3:
                break
            fitted = MECHANISMS[kind].fitted(data.mask_counts(posterior.probs), guard=0)
            model, log_lik = model.with_missingness(fitted), posterior.log_lik
        return log_lik

    def replicate(self, null: PMCModel, data: Observations, rng: np.random.Generator) -> float:
        """The statistic of data drawn from the null; NaN if they cannot be tested."""
        try:
            drawn = simulate_like(null, data, rng)
            if not (drawn.n_missing and drawn.n_observed > null.K):
                return np.nan
            fitted, alternative = self.fits(null, drawn)
        except PMCError:
            return np.nan
        return max(2 * (alternative[1] - fitted[1]), 0.0)


@numerical_work()
def missingness_lr_test(
    model: PMCModel,
    Y: Any,
    *,
    alternative: str = "state",
    null: str = "common",
    ice_cfg: Mapping[str, Any] | None = None,
    n_bootstrap: int = 0,
    seed: int = 0,
    progress_cb: Progress | None = None,
) -> MissingnessLRTest:
    """Test a mechanism that is "common" to all states, or "state" against "state-markov".

    ICE chooses the families, by `ice_cfg`; both hypotheses are then maximised directly, with the
    margins if `fit_margins` is set. Each bootstrap replicate repeats those maximisations.
    """
    data, k = observe(model, Y), model.K
    degrees = {("state", "common"): k - 1, ("state-markov", "common"): 2 * k - 2}
    degrees["state-markov", "state"] = k
    if not (df := degrees.get((alternative, null))):
        raise InputError(
            f"cannot test {alternative!r} against {null!r} with {k} state(s); the tests are state "
            "or state-markov against common, and state-markov against state"
        )
    if not (data.n_missing and data.n_observed):
        raise InputError("the test needs both missing and observed rows")
    rng, count = generator(seed), whole_number("n_bootstrap", n_bootstrap, 0, 100_000)
    given = {**model.ice_config(), **(ice_cfg or {}), "missingness": "ignorable"}
    hypotheses = _Hypotheses(alternative, null, validated(IceSettings, given, "ICE settings"))
    (null_model, low), (alt_model, high) = hypotheses.fits(ice(model, data, given)[0], data)
    statistic, values = max(2 * (high - low), 0.0), np.empty(0)

    def report(done: int) -> None:
        if progress_cb and done < count:
            progress_cb(done, count, 0.0, "bootstrap")

    if count:
        replicate = partial(hypotheses.replicate, null_model, data)
        values = valid(replicates(replicate, count, rng, progress=report))
    return MissingnessLRTest(
        alternative=alternative,
        null=null,
        statistic=statistic,
        df=df,
        p_value=float(chdtrc(df, statistic)),
        p_value_bootstrap=monte_carlo_p(statistic, values) if len(values) else np.nan,
        n_bootstrap=n_bootstrap,
        n_bootstrap_valid=len(values),
        bootstrap_statistics=tuple(values.tolist()),
        log_lik_null=low,
        log_lik_alt=high,
        null_model=null_model,
        alt_model=alt_model,
        null_params=null_model.raw["missingness"],
        alt_params=alt_model.raw["missingness"],
        n_obs=len(data),
        n_missing=data.n_missing,
        sup_log_lik_null=low,
        sup_log_lik_alt=high,
        profile_log_liks={
            "null_at_null_theta": low,
            "null_at_alt_theta": hypotheses.profile(alt_model, data, null),
            "alt_at_null_theta": hypotheses.profile(null_model, data, alternative),
            "alt_at_alt_theta": high,
        },
        statistic_fits=2 * (high - low),
    )
