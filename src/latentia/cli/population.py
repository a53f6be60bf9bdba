"""`latentia fit --population`."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import latentia
from latentia.cli.options import UsageError
from latentia.cli.search import FitOptions, Repeated
from latentia.cli.series import SeriesOptions, Study
from latentia.exceptions import InputError


@Parameter(name="*", group="A chain for each individual")
@dataclass(frozen=True, kw_only=True)
class PopulationOptions:
    population: bool = False
    """Give each group of --by its own parameters, shrunk toward the population's."""
    cut: int | None = None
    """In place of --by, make an individual of each run of this many rows, such as a week's."""
    vary: Repeated = ()
    """What differs: transitions, margins, dependence (by default all three), or a parameter."""
    correlated: bool = False
    """Fit the correlations between the parameters that vary."""
    individuals: Annotated[
        Path | None, Parameter(help="Write each one's parameters to this CSV.")
    ] = None

    def check(self, table: SeriesOptions, search: FitOptions) -> None:
        if not self.population:
            if given := [
                name for name, value in vars(self).items() if value not in (None, (), False)
            ]:
                raise UsageError(f"--{given[0]} needs --population.")
        elif (table.by is None) == (self.cut is None):
            raise UsageError("--population needs either --by COLUMN or --cut ROWS.")
        elif search.pair_margins:
            raise UsageError("--population does not take --pair-margins.")
        elif self.cut is not None and self.cut < 2:
            raise InputError(f"--cut must be 2 or more, not {self.cut}")

    def _keywords(self, search: FitOptions, channels: Any) -> dict[str, Any]:
        keywords = search.keywords(channels) | {
            "covariance": "full" if self.correlated else "diagonal"
        }
        del keywords["pair_margins"]
        if search.copulas is None:
            del keywords["copulas"]
        # A parameter's name may hold commas, as transition[0,1] does.
        words = [w.strip() for text in self.vary for w in re.split(r",(?![^\[]*\])", text) if w]
        return keywords | ({"vary": words} if words else {})

    def fit_folder(
        self, folder: Path, table: SeriesOptions, search: FitOptions, **more: Any
    ) -> Any:
        if unused := [
            k
            for k, v in vars(table).items()
            if k not in ("column", "by", "covariate") and v != getattr(SeriesOptions, k)
        ]:
            raise UsageError(f"--{unused[0]} does not apply to a folder of Parquet files.")
        layout: dict[str, Any] = {
            "by": table.by,
            "columns": table.column or None,
            "covariates": table.covariate,
        }
        return latentia.fit_population(
            folder, **layout, **self._keywords(search, table.column), **more
        )

    def fit(self, study: Study, search: FitOptions, **more: Any) -> Any:
        import pandas as pd

        from latentia.population.sources import sorted_covariates

        def pieces(frames: list[Any]) -> list[Any]:
            if not self.cut:
                return frames
            return [frames[0].iloc[n : n + self.cut] for n in range(0, len(frames[0]), self.cut)]

        data, frame = pieces(study.pieces), study.sequences.frame
        sides: dict[str, Any] = {key: pieces(frames) for key, frames in study.sides.items()}
        by = frame.iloc[:, -1]
        index = pd.Index(
            [own.index[0] for own in data] if self.cut else by.unique(),
            name="start" if self.cut else by.name,
        )
        if index.has_duplicates:  # stamps may repeat, and row numbers do not
            index = pd.RangeIndex(0, len(study.pieces[0]), self.cut, name="start")
        if covariates := sides.pop("covariates", None):
            sides["covariates"], sides["row_covariates"] = sorted_covariates(covariates, index)
        sequences = dict(zip(index, data, strict=True))
        keywords = self._keywords(search, study.sequences.channels)
        result = latentia.fit_population(sequences, **sides, **keywords, **more)
        result.names = result.names.rename(index.name)
        return result


DEFAULT_POPULATION = PopulationOptions()
