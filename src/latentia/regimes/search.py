"""The search over starts, numbers of states and families, guided by BIC.

Plain chains and copula chains are two tracks. For each number of states a track races many starts
under its first families, then tries the other margins and copulas on the winner.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

from latentia._checkpoints import NO_CHECKPOINT, Checkpoint
from latentia._numerics import Array
from latentia._numerics.parallel import numerical_work
from latentia.copulas import CopulaVirt
from latentia.copulas.families.product import CopulaProduct
from latentia.exceptions import INTERRUPTED, InputError, Interrupted, LatentiaError
from latentia.margins import Categorical
from latentia.pmc.estimation.posterior import Posterior
from latentia.pmc.model import PMCModel
from latentia.pmc.observations import Observations
from latentia.regimes.candidate import Candidate, best_first, improve, sound_score
from latentia.regimes.choices import AUTO_LAG_STATES, Choices
from latentia.regimes.finals import Finals
from latentia.regimes.forms import FINE_LATTICE, dithered, smooth_forms
from latentia.regimes.guesses import WIDER_ROWS, Guesses, excerpt, without_gaps
from latentia.regimes.journal import Journal
from latentia.regimes.recipe import Forms, Recipe, shape_of
from latentia.regimes.swaps import reshaped, settled, strongest_tau, threaded_pairs, with_copulas

# After all starts have had a first run, each heat takes this many, for this many iterations.
_HEATS = ((4, 25), (2, 400))
_WITNESSES = 4
_BEHIND = 50  # in BIC/2, the most that settling its families on more rows is expected to gain
# From the fifth on, a copula chain's state must gain this many nats a row for the search to go on.
_LEAST_GAIN = 0.03

Track = type[CopulaVirt] | None


class Search:
    def __init__(
        self,
        data: Observations,
        choices: Choices,
        seed: int,
        max_iter: int,
        n_jobs: int | None,
        report: Callable[[str], object],
        checkpoint: Checkpoint = NO_CHECKPOINT,
    ) -> None:
        # Crossing gaps is dear, and tells little: the search does without them.
        dependent = choices.copulas or choices.pair_margins
        self.whole, self.data = data, without_gaps(data) if dependent else data
        forms, form = choices.forms, choices.forms[0][0]
        if (
            data.d == 1
            and form.lattice
            and form.family is not Categorical
            and len(data.distinct[0][0]) > FINE_LATTICE
            and not choices.constraints
        ):
            forms = [smooth_forms(forms[0])]
            self.data = dithered(self.data, forms[0][0], form.lattice, seed)
        self.choices, self.report = choices, report
        self.max_iter, self._journal = (
            max_iter,
            Journal(checkpoint, len(choices.states) > 1, n_jobs),
        )
        self.sample = excerpt(self.data, max(choices.states))
        self.wider = excerpt(self.data, max(choices.states), WIDER_ROWS)
        # The best score so far on each of these, of which the later may be the earlier.
        self._leaders = dict.fromkeys([self.sample, self.wider, self.data], -math.inf)
        self.recipe = Recipe(choices, forms, self.sample)
        shifting = (
            choices.regression
            and "location" in choices.regression.features
            and choices.regression.first_columns
        )
        self.guesses = Guesses(self.sample, seed, [own[0].family for own in forms], shifting or ())
        self._failure = ""
        self._explored: set[tuple[int, bool]] = set()
        self._improve = self._journal.one
        self._refitted = partial(self._improve, near=True, rough=True)
        self.tried: list[Candidate] = []  # on `data`

    def run(self) -> list[Candidate]:
        """Every model that was fitted, best first. Ctrl-C raises `Interrupted`, with the same."""
        try:
            with numerical_work():  # which passes on an interrupt from within a kernel
                return self._run()
        except KeyboardInterrupt:
            finals = Finals(self.recipe, self.whole, self._improve, self.max_iter)
            models = map(finals.restored, self._journal.contenders)
            if not (reached := best_first(improve(model, self.whole, 0) for model in models)):
                raise KeyboardInterrupt from None
            best = replace(reached[0], converged=False, reason=INTERRUPTED)
            raise Interrupted([best]) from None
        finally:
            self._journal.write()

    def _run(self) -> list[Candidate]:
        tracks: list[Track] = [*([None] * self.choices.plain), *self.choices.copulas[:1]]
        history: dict[Track, list[Candidate]] = {track: [] for track in tracks}
        for k in self.choices.states:
            for track in tracks:
                kind = "with copulas" if track else "without copulas"
                self.report(f"{k} state{'s' * (k > 1)}, {kind}")
                self._explored.add((k, bool(track)))
                seeds = [past[-1] for past in history.values() if past]
                history[track] += best_first(self._explore(k, track, seeds))[:1]
            if self.choices.open_ended:
                tracks = [track for track in tracks if self._promising(history[track], k)]
        if not self.tried:
            raise InputError(f"no model of the families asked for suits these data{self._failure}")
        if self.recipe.moves():
            self.report("effects and durations")
            leaders = {candidate.model.K: candidate for candidate in best_first(self.tried)[::-1]}
            for leader in best_first(leaders.values())[:2]:
                self.tried += self._refined(leader)
        if not (searched_whole := self.data is self.whole):
            self.report("on the data as they are")
            finals = Finals(self.recipe, self.whole, self._improve, self.max_iter)
            self.data, self.tried = self.whole, finals.run(best_first(self.tried))
        best = best_first(self.tried)[0]
        rough = bool(searched_whole and best.model.copulas)
        if rough if best.converged else self.max_iter > _HEATS[-1][1]:
            self.report("finishing the best model")
            self.tried[self.tried.index(best)] = (
                self._improve(best.model, self.data, self.max_iter, near=True) or best
            )
        return best_first(self.tried)

    def cut_short(self, best: Candidate) -> bool:
        """Whether no model of its kind with one more state was tried."""
        return (
            best.model.K > 2 and (best.model.K + 1, bool(best.model.copulas)) not in self._explored
        )

    def _refined(self, best: Candidate) -> list[Candidate]:
        """Take each of the recipe's moves for as long as it helps, until none does."""
        found, moves, idle, seen = [], self.recipe.moves(), 0, set()
        for move in itertools.cycle(moves):
            while True:
                others = [m for m in move(best.model) if shape_of(m) not in seen]
                seen |= {shape_of(best.model), *map(shape_of, others)}
                steps = min(100, self.max_iter)
                rivals = self._journal.improved(others, self.data, steps, best.score)
                if not rivals or rivals[0].rank <= best.rank:
                    break
                found.append(best := rivals[0])
                idle = 0
            if (idle := idle + 1) == len(moves):
                break
        return found

    def _promising(self, past: list[Candidate], k: int) -> bool:
        """Whether a track may still win with one more state."""
        if len(past) < 2:
            return k == 1
        if past[-1].held and not past[-2].held:  # a state went to a wild value, not to a regime
            return past[-1].model.K == k
        if (
            self.data.d > 1
            and past[-1].model.copulas
            and self.choices.plain
            and k >= AUTO_LAG_STATES
        ):
            return False
        gain = past[-1].score - sound_score(past[:-1])
        behind = sound_score(self.tried) - past[-1].score
        enough = gain > _LEAST_GAIN * self.data.n_observed * bool(k > 4 and past[-1].model.copulas)
        return past[-1].model.K == k and not past[-1].collapses and enough and behind <= 4 * gain

    def _improved(
        self, models: list[PMCModel], steps: int, rival: float = -math.inf
    ) -> list[Candidate]:
        models, steps = [*map(self.recipe.imposed, models)], min(steps, self.max_iter)
        return self._journal.improved(models, self.sample, steps, rival, rough=True)

    def _is_dear(self, track: Track) -> bool:
        """Rectangles and lags cost ten times a copula's density, so they get fewer starts."""
        form = self.recipe.forms[0][0]
        return bool(track and (self.data.d > 1 or form.lattice or form.atoms))

    def _sparing(self, k: int) -> bool:
        """Whether copula families are too dear to try them all, or the rows too few to tell."""
        return self._is_dear(CopulaProduct) or self.data.n_observed < 100 * k

    def _guesses(self, k: int, track: Track, seeds: list[Candidate]) -> list[Array]:
        # In counts and categories the spread follows the level, so later guesses add nothing.
        family, most = self.recipe.forms[0][0].family, None
        if self._is_dear(track) or (self.data.d == 1 and family.has_atoms):
            most = 4 if k > 2 else 3 if track or family is Categorical else 2
        fresh = list(itertools.islice(self.guesses.fresh(k), most))
        inherited = [self.guesses.in_turn(k, self.sample)] if self.choices.constraints else []
        for seed in seeds:
            same_track = bool(seed.model.copulas) == bool(track)
            if k > 1 and seed.model.K == k - same_track:
                probs = Posterior.under(seed.model, self.sample).probs
                inherited += self.guesses.splits(probs) if same_track else [probs + 1e-9]
        if self._is_dear(track):
            return fresh + inherited[:4]
        # With many states, most of what is new comes from the splits.
        return (fresh[:4] if k > 3 and inherited else fresh) + inherited

    def _starts(self, guesses: Iterable[Array], forms: Forms, track: Track) -> list[PMCModel]:
        models = []
        for guess in guesses:
            try:
                models.append(self.recipe.start(guess, forms, track))
            except LatentiaError as error:  # other guesses may suit this family
                self._failure = f": {error}"
        return models

    def _race(self, models: list[PMCModel], longest: int = 40) -> list[Candidate]:
        """The finalists. If those of a heat all collapse, the next in line get their turn."""
        # Early ranks are a poor guide, so small models, which are cheap, get a longer first run.
        size = max([10, *(model.n_params for model in models)])
        dear = any(model.copulas and self._is_dear(CopulaProduct) for model in models)
        first = 6 if dear else min(max(10, 400 // size), longest)
        field = self._improved(models[:_WITNESSES], first)
        agreeing = [c for c in field if c.converged and abs(c.log_lik - field[0].log_lik) < 0.01]
        # When a plain chain's most unlike starts all end in one place, the others would too.
        if len(agreeing) < _WITNESSES or field[0].collapses or field[0].model.copulas:
            field = best_first(field + self._improved(models[_WITNESSES:], first))
        for places, steps in _HEATS:
            runners: list[Candidate] = []
            while field and all(runner.collapses for runner in runners):
                heat, field = _distinct(field, places // (1 + dear))
                if runners and heat[0].collapses:
                    break
                done = [candidate for candidate in heat if candidate.converged]
                going = [candidate.model for candidate in heat if not candidate.converged]
                runners += done + self._improved(going, steps, sound_score(heat))
            field = best_first(runners)
        return best_first(self._tidied(field[:2]))

    def _tidied(self, found: list[Candidate]) -> list[Candidate]:
        """Where independence is allowed, it replaces a copula that only threads a switch or two."""
        tidy = []
        for candidate in found:
            for _ in range(3 if CopulaProduct in self.choices.copulas else 0):
                if not (pairs := threaded_pairs(candidate.model, self.sample.n_observed)):
                    break
                freed = with_copulas(candidate.model, dict.fromkeys(pairs, CopulaProduct()))
                candidate = [*self._improved([freed], _HEATS[-1][1]), candidate][0]
            tidy.append(candidate)
        return tidy

    def _finished(self, model: PMCModel, rival: float = -math.inf) -> list[Candidate]:
        return self._tidied(self._improved([model], _HEATS[-1][1], rival))

    def _explore(self, k: int, track: Track, seeds: list[Candidate]) -> list[Candidate]:
        """The best fit of each kind with k states, on all the data."""
        guesses, families = self._guesses(k, track, seeds), self.recipe.families(track)
        if self._is_dear(track) and (alike := [s for s in seeds if not s.model.copulas]):
            families = self.recipe.likeliest(families, alike[0].model)
        found = self._race(self._starts(guesses, families.pop(0), track))[:1]
        if families and (not found or found[0].collapses or found[0].held):
            # Wild values may have led the first family astray; the last has the heaviest tails.
            found += self._race(self._starts(guesses[:6], families.pop(), track))[:1]
        if not found or ((best := best_first(found)[0]).unsoundness > 1 and self.choices.plain):
            return []
        if (model := self.recipe.completed(best.model)) is not best.model:
            if not (found := self._finished(model)):
                return []
            model = found[0].model
        if any(own[1:] for own in self.recipe.forms) and model.d > 1:
            families = [self.recipe.chosen_forms(model)]
        for forms in filter(None, families):
            if self.recipe.may_help(model, forms):
                found += self._finished(self.recipe.recast(model, forms), sound_score(found))
        if track and len(self.choices.copulas) > 1:
            found += self._settled(found, self.sample)
            for escape in self._race(self._other_shapes(best_first(found)[0], seeds), 12)[:1]:
                if escape.score > (bar := sound_score(found)) - 2 * escape.penalty / k:
                    # The best of many families wins a little by luck, unless more rows will judge.
                    luck = math.log(len(self.choices.copulas)) * (self.sample is self.data)
                    others = [escape, *self._settled([escape], self.sample)]
                    found += [other for other in others if not bar < other.score < bar + luck]
        for data, leader in self._leaders.items():
            if data is not self.sample:
                found = self._carried(found, data)
                # Families are settled on many rows, or else extra states would make up for them.
                if data is self.wider and sound_score(found) > leader - _BEHIND:
                    found += self._settled(found, data)
            self._leaders[data] = max(leader, sound_score(found))
        self.tried += found
        return found

    def _carried(self, field: list[Candidate], data: Observations) -> list[Candidate]:
        """The contenders of an excerpt, fitted to more rows."""
        field, found = best_first(field), list[Candidate]()
        chosen = _distinct([c for c in field if c.score > field[0].score - 15], 3)[0]
        if field and data is self.wider:  # more rows may pay for more parameters
            likeliest = max(
                field, key=lambda c: (-c.unsoundness, round(c.log_lik - field[0].log_lik))
            )
            chosen += [likeliest] * (likeliest not in chosen)
        for candidate in chosen:
            rival = max(self._leaders[data], sound_score(found))
            if found and found[0].score < rival - _BEHIND:
                break
            found += best_first([self._refitted(candidate.model, data, self.max_iter, rival)])
        return found

    def _settled(self, field: list[Candidate], data: Observations) -> list[Candidate]:
        """The best of the field with better families, if there are any."""
        best = best_first(field)[0]
        if best.collapses or not best.model.copulas or len(self.choices.copulas) == 1:
            return []
        few = self._sparing(best.model.K) or best.model.K > 4
        steps = min(100, self.max_iter)
        better = settled(
            best, self.recipe, data, few, partial(self._refitted, data=data, steps=steps)
        )
        return [] if better is best else self._tidied([better]) if data is self.sample else [better]

    def _other_shapes(self, best: Candidate, seeds: list[Candidate]) -> list[PMCModel]:
        """Starts in which states have copulas of another shape.

        Under a wrong family the states arrange themselves to suit it. Only a start that has the
        right one escapes.
        """
        model, k = best.model, best.model.K
        # States that have come to alternate keep their dependence in the switches.
        usual = model.copulas[model.prior_p.argmax()].tau_k if model.copulas else 0.0
        tau = max(strongest_tau(model), usual, key=abs)
        if not 1 < k < 4 or abs(tau) < 0.2 or best.collapses or self._sparing(k):
            return []
        # The plain chain's choice of margins owes nothing to a copula.
        plain = [seed.model for seed in seeds if not seed.model.copulas]
        guesses = itertools.islice(self.guesses.fresh(k), 1, 2)
        bases = self._starts(
            guesses, self.recipe.forms_of([*plain, model][0]), self.choices.copulas[0]
        )
        return [*map(self.recipe.completed, reshaped(bases, self.choices.copulas, tau))]


def _distinct(field: list[Candidate], places: int) -> tuple[list[Candidate], list[Candidate]]:
    """The first few that are not at the same optimum as one before them, and those after."""
    heat: list[Candidate] = []
    for n, candidate in enumerate(field):
        if len(heat) == places:
            return heat, field[n:]
        if not heat or (
            abs(heat[-1].log_lik - candidate.log_lik) > 0.01
            and bool(candidate.collapses) == bool(heat[0].collapses)
        ):
            heat.append(candidate)
    return heat, []
