"""How often a search finds each edge, mark and status again on resamples of its data."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from causalmerge.engine.deadline import Deadline
from causalmerge.engine.resampling import over_resamples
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


def bootstrapped(result: Result, search: Search, study: Study, deadline: Deadline, seconds: float) -> Result:
    """The result with its frequencies. `seconds` is what the search took."""
    count = study.settings.bootstrap
    outcomes = over_resamples(partial(_sight, search, deadline), study, count, "Bootstrap", seconds)
    sightings = [outcome for outcome in outcomes if isinstance(outcome, Sighting)]
    refusals = [outcome for outcome in outcomes if isinstance(outcome, str)]
    late = outcomes.count(None)
    warnings = []
    if refusals:
        warnings.append(f"{len(refusals)} of {count} bootstrap resamples gave no result. The first said: {refusals[0]}")
    if late:
        warnings.append(f"The time limit cut off {late} of {count} bootstrap resamples.")
    result = replace(result, complete=result.complete and not late, warnings=(*result.warnings, *warnings))
    if not sightings:
        return result
    return replace(result, statuses=_rows(result, sightings), stability=_stability(result, sightings))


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


def _rows(result: Result, sightings: list[Sighting]) -> tuple[Row, ...]:
    def frequency(row: Row) -> float:
        key = row_key(row.relation, row.source, row.target)
        return sum(sighting.statuses.get(key, "absent") == row.status for sighting in sightings) / len(sightings)

    return tuple(replace(row, frequency=frequency(row)) for row in result.statuses)


def _stability(result: Result, sightings: list[Sighting]) -> Stability:
    marks = Counter(mark for sighting in sightings for mark in sighting.marks)
    joined: Counter[Pair] = Counter({pair_of(a, b): 0 for a, b, _ in _marks(result)})
    for sighting in sightings:
        joined.update({pair_of(a, b) for a, b, _ in sighting.marks})

    def at(node: Name, other: Name) -> MarkFrequency:
        return MarkFrequency(*(marks[other, node, mark] / len(sightings) for mark in (TAIL, ARROW, CIRCLE)))

    def edge(a: Name, b: Name) -> EdgeFrequency:
        at_a, at_b = at(a, b), at(b, a)
        frequency = joined[pair_of(a, b)] / len(sightings)
        turned = at_a.arrow > at_b.arrow
        return EdgeFrequency(b, a, frequency, at_b, at_a) if turned else EdgeFrequency(a, b, frequency, at_a, at_b)

    return Stability(len(sightings), tuple(edge(*pair) for pair in sorted(joined, key=lambda p: (-joined[p], p))))
