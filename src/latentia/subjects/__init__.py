"""The front door for tables of trials: `fit_subjects` and its results."""

from latentia.subjects.api import fit_subjects
from latentia.subjects.comparison import SubjectsComparison
from latentia.subjects.result import SubjectsResult

__all__ = ["SubjectsComparison", "SubjectsResult", "fit_subjects"]
