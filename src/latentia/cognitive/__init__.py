"""Behavioural models, compiled. Model X has `X_fit`, `X_sim` and `X_model`; `MODELS` lists them.

`trial_model` compiles a model of your own.
"""

from typing import Any

from latentia.cognitive import (
    beliefs,
    detection,
    diffusion,
    discounting,
    glmhmm,
    learning,
    prospect,
    regression,
    two_step,
)
from latentia.cognitive.custom import trial_model
from latentia.cognitive.diffusion import a_xform, t0_xform
from latentia.cognitive.mechanism import log_bernoulli, log_normal, log_softmax
from latentia.cognitive.prospect import pt_value, pt_weight
from latentia.cognitive.wiener import wfpt_logpdf, wfpt_sv_logpdf
from latentia.hier import ModelSpec

_FAMILIES = (
    regression, glmhmm, learning, two_step, beliefs, prospect, detection, diffusion, discounting,
)  # fmt: skip
_PARTS = {
    name: part
    for family in _FAMILIES
    for name, part in vars(family).items()
    if name.endswith(("_fit", "_sim", "_sim_paths", "_model")) and name[0] != "_"
}
MODELS = {part.id: part for part in _PARTS.values() if isinstance(part, ModelSpec)}

__all__ = [
    "MODELS", "a_xform", "log_bernoulli", "log_normal", "log_softmax", "pt_value", "pt_weight",
    "t0_xform", "trial_model", "wfpt_logpdf", "wfpt_sv_logpdf",
]  # fmt: skip
__all__ += _PARTS


def __getattr__(name: str) -> Any:
    if name not in _PARTS:
        raise AttributeError(f"module 'latentia.cognitive' has no attribute {name!r}")
    return _PARTS[name]


def __dir__() -> list[str]:
    return __all__
