"""The search's climbs: run, kept for Ctrl-C, and replayed to resume."""

import math
from collections.abc import Iterable
from dataclasses import asdict
from functools import partial
from typing import Any

from latentia._checkpoints import Checkpoint
from latentia._numerics.parallel import parallel_results
from latentia.exceptions import InputError, Interrupted
from latentia.pmc.estimation.findings import DegenerateFinding
from latentia.pmc.model import PMCModel
from latentia.pmc.observations import Observations
from latentia.regimes.candidate import Candidate, best_first, improve


def _stored(found: Candidate) -> dict[str, Any]:
    fields = {name: getattr(found, name) for name in Candidate.__dataclass_fields__}
    return fields | {"model": found.model.raw, "collapses": [*map(asdict, found.collapses)]}


def _restored(fields: dict[str, Any]) -> Candidate:
    collapses = [DegenerateFinding(**each) for each in fields["collapses"]]
    parsed: dict[str, Any] = {"model": PMCModel.from_dict(fields["model"]), "collapses": collapses}
    return Candidate(**fields | parsed)


class Journal:
    """A search repeats itself, so a checkpoint need only hold what each climb found."""

    def __init__(self, checkpoint: Checkpoint, spare: bool, n_jobs: int | None) -> None:
        self._checkpoint, self._spare, self._n_jobs = checkpoint, spare, n_jobs
        self._entries: list[dict[str, Any]] = checkpoint.get("search") or []
        self._count = 0
        self._leaders: dict[int, Candidate] = {}  # by the data that they were fitted to
        self._climbing: list[PMCModel] = []

    @property
    def contenders(self) -> list[PMCModel]:
        return [*(leader.model for leader in self._leaders.values()), *self._climbing]

    def _replayed(self, task: list[int], model: PMCModel) -> Candidate | PMCModel | None:
        """What this climb found before; or else the model from which it must go on."""
        entry = self._entries[self._count] if self._count < len(self._entries) else {}
        try:
            if entry.get("task") == task and "found" in entry:
                return entry["found"] and _restored(entry["found"])
            if entry.get("task") == task:
                model = PMCModel.from_dict(entry["reached"])
        except InputError:  # a collapsed model may be no valid model file; it is fitted again
            pass
        del self._entries[self._count :]
        return model

    def _note(self, found: Candidate | None, data: Observations) -> Candidate | None:
        self._count += 1
        for leader in best_first([found, self._leaders.get(id(data))])[:1]:
            self._leaders[id(data)] = leader
        return found

    def improved(
        self,
        models: Iterable[PMCModel],
        data: Observations,
        steps: int,
        rival: float = -math.inf,
        **how: Any,
    ) -> list[Candidate]:
        """`improve` each of the models. The best comes first."""
        found, starts, tasks = [], [], []
        for model in models:
            task = [len(data), steps, model.K, model.n_params]
            if isinstance(known := self._replayed(task, model), PMCModel):
                starts.append(known)
                tasks.append(task)
            else:
                found.append(self._note(known, data))
        climb = partial(improve, data=data, max_iter=steps, rival=rival, spare=self._spare, **how)
        try:
            for result in parallel_results(climb, starts, self._n_jobs):
                found.append(self._note(result, data))
                if self._checkpoint.path:
                    self._entries.append({"task": tasks[0], "found": result and _stored(result)})
                    self.write(now=False)
                tasks.pop(0)
        except Interrupted as stop:
            self._climbing = [stop.best]
            self._entries.append({"task": tasks[0], "reached": stop.best.raw})
            raise
        return best_first(found)

    def one(
        self, model: PMCModel, data: Observations, steps: int, rival: float = -math.inf, **how: Any
    ) -> Candidate | None:
        return next(iter(self.improved([model], data, steps, rival, **how)), None)

    def write(self, now: bool = True) -> None:
        self._checkpoint.put("search", lambda: self._entries, now)
