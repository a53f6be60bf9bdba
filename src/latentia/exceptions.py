"""Every error that latentia raises on purpose. The command line prints these as one line."""

from typing import Any


class LatentiaError(Exception):
    """The base of all errors below."""


class InputError(LatentiaError, ValueError):
    """Data, a model or an option that cannot be used."""


class CopulaError(LatentiaError):
    """A failure in the copula layer."""


class CopulaParameterError(CopulaError, InputError):
    """Parameters outside a family's domain."""


class CopulaNotAvailableError(CopulaError, InputError):
    """A name that belongs to no registered family."""


class SamplingConvergenceError(CopulaError):
    """A conditional distribution that could not be inverted."""


class PMCError(LatentiaError):
    """A failure in a chain or in its data."""


class IncompatibleObservationError(PMCError, InputError):
    """An observation of zero likelihood under the model."""


class CSVLoadError(PMCError, OSError):
    """A table that cannot be read."""


INTERRUPTED = "interrupted"  # the `reason` of a fit that was stopped


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during a fit. `best` is what had been reached."""

    def __init__(self, best: Any) -> None:
        self.best = best
