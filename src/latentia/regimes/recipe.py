"""Making models of the kind that was asked for, from guesses at the states or from each other."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from latentia._numerics import Array
from latentia._numerics.matching import best_matching
from latentia.copulas.families.product import CopulaProduct
from latentia.exceptions import IncompatibleObservationError
from latentia.margins import Joined, Margin, MultivariateNormal
from latentia.margins.layers import Layers
from latentia.pmc.channels.lag import Lag
from latentia.pmc.estimation.posterior import Posterior
from latentia.pmc.estimation.update import fitted_lags
from latentia.pmc.model import PMCModel
from latentia.pmc.observations import Observations
from latentia.pmc.sharing import pooled
from latentia.pmc.steps import filter_chain
from latentia.regimes.candidate import model_for
from latentia.regimes.choices import Choices
from latentia.regimes.covariates import FEATURES, acted_on, columns_of, with_columns
from latentia.regimes.forms import Form

_PHASES = (1, 2, 3, 4, 6, 8, 12)
# One form for each channel; or None for the multivariate normal law.
Forms = Sequence[Form] | None


def shape_of(model: PMCModel) -> tuple[Any, ...]:
    """What the moves of a recipe change."""
    return (
        model.phases,
        model.shared_effects,
        *(tuple(columns_of(model, feature)) for feature in FEATURES),
    )


def _shared(model: PMCModel, shared: bool) -> PMCModel:
    margins = pooled(model.margins, model.prior.initial + 1e-9) if shared else model.margins
    return model.replace(margins=margins, shared_effects=shared)


class _Maker:
    """Guesses a margin of these forms, with effects on these columns of its location and scale."""

    def __init__(self, forms: Sequence[Form], columns: dict[str, Any]) -> None:
        self.forms, self.columns = forms, columns

    def guess(self, y: Array, weights: Array, floor: Any) -> Margin:
        channels = zip(self.forms, y.reshape(len(y), -1).T, np.atleast_1d(floor), strict=True)
        laws = [form.guess(values, weights, least) for form, values, least in channels]
        law = Joined(laws) if len(laws) > 1 else laws[0]
        for feature, columns in self.columns.items():
            law = acted_on(law, feature, columns)
        return law


class Recipe:
    """`forms` holds each channel's candidates."""

    def __init__(
        self, choices: Choices, forms: Sequence[Sequence[Form]], data: Observations
    ) -> None:
        self.choices, self.forms, self.data = choices, forms, data
        self.regression, self.constraints = choices.regression, choices.constraints

    def families(self, track: Any) -> list[Forms]:
        """The first is the one with which starts are explored."""
        if self.data.d == 1:
            return [[form] for form in self.forms[0]]
        normal = self.choices.normal_channels and not track
        return [None if normal else [own[0] for own in self.forms]]

    def likeliest(self, families: list[Forms], model: PMCModel) -> list[Forms]:
        """The forms that `model` has, then at most three of the other `families`."""
        if not model.joined and model.d > 1:
            return families
        own = self.forms_of(model)
        return [own, *[forms for forms in families if forms != own and model.d == 1][:3]]

    def forms_of(self, model: PMCModel) -> list[Form]:
        """Each channel's form of the same family and atoms, as far as there is one."""

        def likeness(form: Form, law: Margin) -> tuple[bool, bool]:
            return form.family is type(law.core), len(form.atoms) == len(Layers.of(law).atoms)

        pairs = zip(self.forms, model.margins[0].channels, strict=True)
        return [max(forms, key=partial(likeness, law=law)) for forms, law in pairs]

    def _first_columns(self, features: Sequence[str]) -> dict[str, Sequence[int]]:
        """Left to BIC, the search starts with effects on the first feature alone."""
        if not self.regression:
            return {}
        acting = self.regression.features[: 1 if self.regression.automatic else None]
        return {feature: self.regression.first_columns for feature in acting if feature in features}

    def built_model(
        self, guess: Posterior, forms: Forms, track: Any, columns: dict[str, Any]
    ) -> PMCModel:
        maker = MultivariateNormal if forms is None else _Maker(forms, columns)
        model = model_for(guess, maker, None if track is Lag else track, self.choices.pair_margins)
        if track is Lag:
            lag = Lag(np.zeros_like(model.margins[0].correlation))  # type: ignore[attr-defined]
            lags: Any = [
                CopulaProduct() if i != j else lag for i, j in np.ndindex(model.K, model.K)
            ]
            model = PMCModel.from_parts(model.prior, model.margins, lags, False)
            model = model.replace(copulas=fitted_lags(model, guess))
        named = model.replace(names=self.choices.state_names(model.K))
        return named.replace(design=self.regression.design) if self.regression else named

    def _aligned(self, guess: Array) -> Array:
        """The guess with its states numbered as the labels are, and obeying them; or by level."""
        if (labels := self.data.labels) is None:
            level = np.nan_to_num(self.data.y.reshape(len(self.data), -1)[:, 0])
            return (
                guess[np.argsort(guess @ level / guess.sum(axis=1))] if self.constraints else guess
            )
        known = labels == np.arange(len(guess))[:, None]
        return np.where(labels < 0, guess[best_matching(known @ guess.T)], known + 1e-9)

    def start(self, guess: Array, forms: Forms, track: Any) -> PMCModel:
        posterior = Posterior.of_weights(self._aligned(guess), self.data)
        model = self.built_model(
            posterior, forms, track, self._first_columns(("location", "scale"))
        )
        if columns_of(model, "location") or columns_of(model, "scale"):
            model = _shared(model, True)
        if self.constraints and self.data.labels is None:
            renumbered = (
                model.reordered(order).replace(names=model.names)
                for order in self.constraints.orders()
            )
            return max(map(self.constraints.imposed, renumbered), key=self._log_lik)
        return self.imposed(model)

    def _log_lik(self, model: PMCModel) -> float:
        try:
            return round(filter_chain(model, self.data).log_lik, 6)
        except IncompatibleObservationError:
            return -math.inf

    def imposed(self, model: PMCModel) -> PMCModel:
        return self.constraints.imposed(model) if self.constraints else model

    def completed(self, model: PMCModel) -> PMCModel:
        """With what was asked for but is too dear to race: driven transitions, and phases."""
        for feature, columns in self._first_columns(("transitions",)).items():
            model = with_columns(model, feature, columns)
        phases = self.choices.phases
        if model.K > 1 and not isinstance(phases, str) and np.max(phases) > 1:
            return model.replace(phases=tuple(np.broadcast_to(phases, model.K).tolist()))
        return model

    def may_help(self, model: PMCModel, forms: Sequence[Form]) -> bool:
        """False if they give the same law, or only add a mass at zero that no state needs."""
        law, data = model.margins[0], self.data
        if isinstance(law, MultivariateNormal):
            return any(
                form.family.dist_name != "norm" or form.atoms or form.resolution for form in forms
            )
        if model.d > 1 or type(law) is not forms[0].family or forms[0].atoms != (0,):
            return True
        probs = Posterior.under(model, data).probs * ~data.missing
        chances = np.array([margin.pdf(0) for margin in model.margins])
        expected = probs.sum(axis=1) * chances
        # The fit has absorbed part of the zeros' variance. BIC would want about three of these sds.
        return bool(
            (probs @ (data.y == 0) > expected + 1.5 * (1 - chances) * np.sqrt(expected)).any()
        )

    def recast(self, model: PMCModel, forms: Sequence[Form]) -> PMCModel:
        """The same chain, with margins of these forms."""
        margins: list[Any] = [None]
        if model.d == 1:
            margins = [forms[0].closest(law, self.data.floor) for law in model.margins]
        if None in margins:
            columns = {feature: columns_of(model, feature) for feature in ("location", "scale")}
            track = Lag if model.joined and model.copulas else None
            refit = self.built_model(Posterior.under(model, self.data), forms, track, columns)
            margins, model = (
                list(refit.margins),
                model.replace(copulas=refit.copulas or model.copulas),
            )
        return _shared(model.replace(margins=tuple(margins)), model.shared_effects)

    def chosen_forms(self, model: PMCModel) -> list[Form]:
        """For each of several channels, the form that BIC prefers on the model's posterior."""
        data, probs = self.data, Posterior.under(model, self.data).probs
        columns = {feature: columns_of(model, feature) for feature in ("location", "scale")}

        def score(form: Form, c: int) -> float:
            rows, total = np.flatnonzero(~np.isnan(data.y[:, c])), 0.0
            y, floor, x = data.y[rows, c], data.floor[c], data.x_at(rows)
            for weights in probs[:, rows] + 1e-12:
                law = _Maker([form], columns).guess(y, weights, floor).at(x).fit(y, weights, floor)
                total += (
                    weights @ np.maximum(law.log_density(y), -1e3)
                    - len(law.free) * math.log(len(y)) / 2
                )
            return total

        return [
            max(own, key=lambda f: score(f, c)) if own[1:] else own[0]
            for c, own in enumerate(self.forms)
        ]

    def moves(self) -> list[Any]:
        """Each gives models one step away from a given one, in something that BIC is to choose."""
        features = self.regression.features if self.regression else ()
        moves: list[Any] = [
            lambda model, f=feature: self._other_columns(model, f) for feature in features
        ]
        moves += [self._other_sharing] * bool(features)
        return moves + [self._other_phases] * (self.choices.phases == "auto")

    def _other_columns(self, model: PMCModel, feature: str) -> Iterator[PMCModel]:
        assert self.regression
        for columns in self.regression.neighbours(columns_of(model, feature)):
            if (other := with_columns(model, feature, columns)).n_params != model.n_params:
                yield other

    @staticmethod
    def _other_sharing(model: PMCModel) -> Iterator[PMCModel]:
        if (other := _shared(model, not model.shared_effects)).n_params != model.n_params:
            yield other

    @staticmethod
    def _other_phases(model: PMCModel) -> Iterator[PMCModel]:
        now = model.phases or (1,) * model.K
        for i in range(model.K if model.K > 1 else 0):
            place = _PHASES.index(now[i])
            for count in _PHASES[place + 1 : place + 3] + _PHASES[max(place - 1, 0) : place]:
                phases = (*now[:i], count, *now[i + 1 :])
                yield model.replace(phases=phases if max(phases) > 1 else ())
