"""Recursions over hidden states, on bare arrays. Nothing here knows a model."""

from latentia.markov.passes import (
    Block,
    ForwardPass,
    Steps,
    backward_messages,
    viterbi,
)
from latentia.markov.stationary import stationary_law, stationary_slopes

__all__ = [
    "Block",
    "ForwardPass",
    "Steps",
    "backward_messages",
    "stationary_law",
    "stationary_slopes",
    "viterbi",
]
