"""Runs one piece of work on many resamples of a study. Bootstrap frequencies and calibration both come from here."""

from collections.abc import Callable
from typing import TypeVar

from causalmerge import progress
from causalmerge.evidence.resample import resampled
from causalmerge.study.model import Study

T = TypeVar("T")


def over_resamples(work: Callable[[Study], T], study: Study, count: int, label: str) -> list[T]:
    """`work` on resamples 0 to `count` - 1, in that order whatever the workers. `work` must pickle."""
    results = []
    with progress.task(label, count) as advance:
        for number in range(count):
            results.append(work(resampled(study, number)))
            advance(1)
    return results
