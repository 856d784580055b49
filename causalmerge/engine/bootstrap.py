"""How often a search finds each edge, mark and status again on resamples of its data."""

from collections import Counter
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple, get_args

from causalmerge.engine.deadline import Deadline
from causalmerge.engine.resampling import each_resample
from causalmerge.errors import ContradictionError, InputError
from causalmerge.graphs.marked import ARROW, CIRCLE, TAIL, Mark
from causalmerge.records import Name, Status
from causalmerge.result.links import Pair, links_of, pair_of
from causalmerge.result.model import Result
from causalmerge.result.parts import Key, Row, row_key, status_by_key
from causalmerge.result.run import EdgeFrequency, MarkFrequency, Stability
from causalmerge.study.model import Study

Search = Callable[[Study], Result]


class Sighting(NamedTuple):
    """The little of a result that travels back from a worker."""

    marks: set[tuple[Name, Name, Mark]]  # the mark at the second name, on the edges that are present
    statuses: dict[Key, Status]


@dataclass
class Tally:
    """Sightings are counted as they arrive, so memory does not grow with the resamples."""

    resamples: int = 0
    pairs: Counter[Pair] = field(default_factory=Counter)
    marks: Counter[tuple[Name, Name, Mark]] = field(default_factory=Counter)
    statuses: Counter[tuple[Key, Status]] = field(default_factory=Counter)

    def add(self, sighting: Sighting) -> None:
        self.resamples += 1
        self.pairs.update({pair_of(a, b) for a, b, _ in sighting.marks})
        self.marks.update(sighting.marks)
        self.statuses.update(sighting.statuses.items())


def bootstrapped(result: Result, search: Search, study: Study, deadline: Deadline, seconds: float) -> Result:
    """The result with its frequencies. `seconds` is what the search took."""
    count, tally, refusals = study.settings.bootstrap, Tally(), []
    with closing(each_resample(partial(_sight, search, deadline), study, count, "Bootstrap", seconds)) as outcomes:
        for outcome in outcomes:
            if outcome is None:
                break
            if isinstance(outcome, str):
                refusals.append(outcome)
            else:
                tally.add(outcome)
    warnings = []
    if refusals:
        warnings.append(f"{len(refusals)} of {count} bootstrap resamples gave no result. The first said: {refusals[0]}")
    if late := count - tally.resamples - len(refusals):
        warnings.append(f"The time limit cut off {late} of {count} bootstrap resamples.")
    result = replace(result, complete=result.complete and not late, warnings=(*result.warnings, *warnings))
    if not tally.resamples:
        return result
    return replace(result, statuses=_rows(result, tally), stability=_stability(result, tally))


def _sight(search: Search, deadline: Deadline, study: Study) -> Sighting | str | None:
    """A sighting, the search's reason for refusing the resample, or None where time ran out."""
    if deadline.passed:
        return None
    if study.settings.time_limit:
        study = replace(study, settings=replace(study.settings, time_limit=deadline.left))
    try:
        result = search(study)
    except (InputError, ContradictionError) as error:
        return str(error)
    return None if deadline.passed else Sighting(_marks(result), status_by_key(result.statuses))


def _marks(result: Result) -> set[tuple[Name, Name, Mark]]:
    links = [link for link in links_of(result) if link.status == "present"]
    at_targets = {(link.source, link.target, link.at_target) for link in links}
    return at_targets | {(link.target, link.source, link.at_source) for link in links}


def _rows(result: Result, tally: Tally) -> tuple[Row, ...]:
    def frequency(row: Row) -> float:
        key = row_key(row.relation, row.source, row.target)
        if row.status != "absent":
            return tally.statuses[key, row.status] / tally.resamples
        others = sum(tally.statuses[key, status] for status in get_args(Status) if status != "absent")
        return (tally.resamples - others) / tally.resamples

    return tuple(replace(row, frequency=frequency(row)) for row in result.statuses)


def _stability(result: Result, tally: Tally) -> Stability:
    def at(node: Name, other: Name) -> MarkFrequency:
        return MarkFrequency(*(tally.marks[other, node, mark] / tally.resamples for mark in (TAIL, ARROW, CIRCLE)))

    def edge(a: Name, b: Name) -> EdgeFrequency:
        at_a, at_b, frequency = at(a, b), at(b, a), tally.pairs[a, b] / tally.resamples
        turned = at_a.arrow > at_b.arrow
        return EdgeFrequency(b, a, frequency, at_b, at_a) if turned else EdgeFrequency(a, b, frequency, at_a, at_b)

    joined = {*tally.pairs, *(pair_of(a, b) for a, b, _ in _marks(result))}
    return Stability(tally.resamples, tuple(edge(*pair) for pair in sorted(joined, key=lambda p: (-tally.pairs[p], p))))
