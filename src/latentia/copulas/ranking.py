"""Fitting many families to the same pairs, best first."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from latentia._validation import one_of
from latentia.copulas.catalogue import FAMILIES, Family, as_family
from latentia.copulas.comparison import ComparisonMatrix, ConfidenceSet, Contest
from latentia.copulas.estimators import METHODS
from latentia.copulas.fitting import FitResult, fit_sample
from latentia.copulas.observations import Observations
from latentia.exceptions import CopulaError, InputError

_ORDERS: dict[str, Callable[[FitResult], float]] = {
    "aic": lambda fit: fit.aic,
    "bic": lambda fit: fit.bic,
    "loglik": lambda fit: -fit.log_likelihood,
}


class FitBestResults(list[FitResult]):
    """Fits, best first. `failures` holds the class name and the reason for each one left out."""

    def __init__(
        self,
        ranked: Iterable[FitResult] = (),
        *,
        method: str = "tau",
        failures: Iterable[tuple[str, str]] = (),
        criterion: str = "aic",
    ) -> None:
        super().__init__(ranked)
        self.method, self.failures, self.criterion = method, list(failures), criterion

    def compare(self, test: str = "vuong", **options: Any) -> ComparisonMatrix:
        """Test every pair of families, by "vuong" or "clarke". `Contest` lists the options."""
        return Contest(self, test, **options).matrix()

    def confidence_set(self, test: str = "vuong", **options: Any) -> ConfidenceSet:
        """The families that hold the best one, with confidence 1 − `alpha`."""
        return Contest(self, test, **options).confidence_set()

    def __str__(self) -> str:
        lines = [f"{'family':<12}{'log-lik':>12}{'AIC':>12}{'BIC':>12}  parameters"]
        for fit in self:
            params = ", ".join(f"{key}={value:.4g}" for key, value in fit.copula.params.items())
            scores = "".join(f"{value:12.2f}" for value in (fit.log_likelihood, fit.aic, fit.bic))
            note = "" if fit.converged else f" ({fit.message})"
            lines.append(f"{fit.copula.name:<12}{scores}  {params}{note}")
        return "\n".join(lines + [f"{name} failed: {reason}" for name, reason in self.failures])


def candidates(families: Iterable[Any] | None) -> list[Family]:
    """The classes asked for; by default every registered family that has a parameter."""
    if families is None:
        return [family for family in FAMILIES.values() if family.n_params]
    if isinstance(families, str) or not isinstance(families, Iterable):
        raise InputError(f"families must be a list of classes or short names, not {families!r}")
    if not (chosen := list(dict.fromkeys(map(as_family, families)))):
        raise InputError("the list of families is empty")
    return chosen


def fit_all(
    sample: Observations, families: Iterable[Any] | None, method: str, criterion: str
) -> FitBestResults:
    order = _ORDERS[one_of("criterion", criterion, _ORDERS)]
    results = FitBestResults(method=one_of("method", method, METHODS), criterion=criterion)
    for family in candidates(families):
        try:
            fit = fit_sample(family, sample, method)
        except (CopulaError, ArithmeticError) as error:
            results.failures.append((family.__name__, str(error)))
            continue
        if fit.failed:
            results.failures.append((family.__name__, fit.message))
        else:
            results.append(fit)
    results.sort(key=order)
    return results
