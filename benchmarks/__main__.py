"""`python -m benchmarks [SUITE ...]` prints how many times faster latentia is than each peer."""

import importlib
import logging
import os
import sys

from threadpoolctl import threadpool_limits

from benchmarks.harness import HEADER

SUITES = [
    "chains",
    "gaps",
    "studies",
    "breadth",
    "copula_evaluation",
    "copula_fitting",
    "images",
    "standard_errors",
    "diagnostics",
    "diagnostics_agreement",
    "diagnostics_scaling",
    "scaling",
    "disk",
    "gap_accuracy",
    "approximations",
    "search",
    "subjects",
    "subject_studies",
    "populations",
    "workers",
    "growth",
    "commands",
    "workbench",
]

if __name__ == "__main__":
    chosen = sys.argv[1:] or SUITES
    if unknown := set(chosen) - set(SUITES):
        sys.exit(f"unknown suite {unknown.pop()!r}; choose from {', '.join(SUITES)}")
    logging.disable(logging.WARNING)
    os.environ["LOKY_MAX_CPU_COUNT"] = "1"  # one process on each side
    for name in chosen:
        suite = importlib.import_module(f"benchmarks.{name}")
        print(f"\n## {name}\n\n{getattr(suite, 'HEADER', HEADER)}")
        with threadpool_limits(1):
            for row in suite.rows():
                print(row, flush=True)
