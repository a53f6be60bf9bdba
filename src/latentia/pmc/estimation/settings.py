"""The estimators' settings: the `[ice]` and `[sem]` tables of a model file."""

from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from latentia.copulas import family_named


class Multistart(BaseModel):
    """What all three estimators share."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    fit_margins: bool = False
    init: Literal["model", "kmeans"] = "model"
    kmeans_seed: int = Field(0, ge=0)
    n_starts: int = Field(1, ge=1, le=10_000)
    multistart_seed: int = Field(0, ge=0)
    multistart_jitter: float = Field(0.10, ge=0, le=10)
    multistart_workers: int = Field(1, ge=1, le=1024)
    gap_nodes: int | None = Field(None, ge=2)
    missingness: Literal["model", "ignorable", "state", "state-markov"] = "model"

    @property
    def fit_mechanism(self) -> bool:
        return self.missingness.startswith("state")


class IceSettings(Multistart):
    max_iter: int = Field(50, ge=1)
    tol: float = Field(1e-4, ge=0)
    patience: int = Field(3, ge=1)
    candidates: list[str] = Field(["Gauss", "GH", "Clayton", "Frank", "Joe"], min_length=1)
    selection_criterion: Literal[
        "mle", "aic", "bic", "huard", "huard_common", "huard_global", "cvm", "xvcic"
    ] = "mle"
    margin_selection_rule: Literal["mle", "kolmogorov", "aic", "bic"] = "mle"
    copula_margins: Literal["parametric", "empirical"] = "parametric"
    multistart_families: Literal["none", "random", "sweep"] = "none"
    return_best_iterate: bool = False
    missing_strategy: Literal["available", "impute"] = "available"
    missing_draws: int = Field(5, ge=1, le=1000)
    missing_seed: int = Field(0, ge=0)
    sem_seed: int = Field(0, ge=0)
    burn_in: int | None = Field(None, ge=0)

    @field_validator("candidates")
    @classmethod
    def _known_families(cls, names: list[str]) -> list[str]:
        return [family_named(name).name for name in dict.fromkeys(names)]


class SemSettings(IceSettings):
    max_iter: int = Field(30, ge=1)

    @model_validator(mode="after")
    def _something_to_average(self) -> Self:
        if (self.burn_in or 0) >= self.max_iter:
            raise ValueError(f"burn_in must be less than max_iter = {self.max_iter}")
        return self


class MleSettings(Multistart):
    max_iter: int = Field(1000, ge=1)
    tol: float = Field(1e-4, gt=0)  # in nats
    fit_margins: bool = True


_UNLISTED = {"burn_in", "copula_margins", "gap_nodes", "missingness"} | {
    f"missing_{key}" for key in ("strategy", "draws", "seed")
}


def ice_estim_defaults() -> dict[str, Any]:
    """ICE's default settings, but for those about missing data and copula margins."""
    return IceSettings().model_dump(exclude=_UNLISTED | {"sem_seed"})


def sem_estim_defaults() -> dict[str, Any]:
    """The same for SEM."""
    return SemSettings().model_dump(exclude=_UNLISTED | {"tol", "patience"})
