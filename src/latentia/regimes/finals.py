"""From a search on simplified data, without gaps or rounding, to fits to the data as they are."""

from collections.abc import Callable

from latentia.exceptions import InputError
from latentia.pmc.model import PMCModel
from latentia.pmc.observations import Observations
from latentia.regimes.candidate import Candidate, best_first, sound_score
from latentia.regimes.guesses import WIDER_ROWS, excerpt, without_gaps
from latentia.regimes.recipe import Recipe

# A model this far behind, in BIC/2, is not expected to catch up.
_BEHIND = 25


class Finals:
    """`searched` is the recipe of the search."""

    def __init__(
        self,
        searched: Recipe,
        data: Observations,
        improve: Callable[..., Candidate | None],
        max_iter: int,
    ) -> None:
        self.searched, self.data, self.improve, self.max_iter = searched, data, improve, max_iter
        self.recipe = Recipe(searched.choices, searched.choices.forms, data)
        self.smoothed = searched.forms is not self.recipe.forms

    def restored(self, model: PMCModel) -> PMCModel:
        return self.recipe.recast(model, self.recipe.forms_of(model)) if self.smoothed else model

    def run(self, ranked: list[Candidate]) -> list[Candidate]:
        """The leaders scored on the data, and the contenders fitted to them."""
        ranked = [c for c in ranked if c.unsoundness <= max(ranked[0].unsoundness, 1)]
        leaders = [c for c in ranked[:6] if c.score > ranked[0].score - _BEHIND]
        leaders += [c for c in ranked[len(leaders) :] if not c.model.copulas][:3]
        scored = best_first(self.improve(self.restored(c.model), self.data, 0) for c in leaders)
        if not scored:
            raise InputError("the dependence is too close to perfect to cross these gaps")
        # Simplified rows understate dependence, so the best copula chain is always refitted.
        dependent = next((c for c in scored if c.model.copulas), None)
        for n, candidate in enumerate(scored):
            rival, near = sound_score(scored), candidate is not dependent or n == 0
            if candidate is dependent or (n < 2 and candidate.score > rival - 3):
                scored[n] = (
                    self.improve(candidate.model, self.data, self.max_iter, rival, near=near)
                    or candidate
                )
        for leader in best_first(scored)[:2] if self.smoothed else ():
            if leader.score > sound_score(scored) - _BEHIND:
                scored += self._with_other_forms(leader)
        return scored

    def _with_other_forms(self, leader: Candidate) -> list[Candidate]:
        """Count laws, and those with no mass at zero, had no part in the smoothed search."""
        cut = excerpt(without_gaps(self.data), leader.model.K, WIDER_ROWS)
        score = (self.improve(leader.model, cut, 2, near=True) or leader).score
        found = []
        for form in self.recipe.forms[0]:
            if form.family.has_atoms or form.atoms != self.searched.forms[0][0].atoms:
                first = self.improve(self.recipe.recast(leader.model, [form]), cut, 0)
                if first and first.score > score - _BEHIND - 0.05 * cut.n_observed:
                    found.append(self.improve(first.model, cut, self.max_iter, score))
        ranked = best_first(found)[: 1 + (cut.n_observed < self.data.n_observed)]
        winners: list[Candidate] = []
        for candidate in ranked:
            if candidate.score > max(score, ranked[0].score) - 10:
                rival = sound_score([leader, *winners])
                winners += best_first(
                    [self.improve(candidate.model, self.data, self.max_iter, rival, near=True)]
                )
        return winners
