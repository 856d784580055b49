"""`lininf`: the direct effects of a linear cyclic model with hidden confounders, from overlapping experiments."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from causalmerge import progress
from causalmerge.arrays import Floats
from causalmerge.engine.deadline import Deadline
from causalmerge.engine.linear.diagnostics import stability
from causalmerge.engine.linear.estimates import SHARP, Z95
from causalmerge.engine.linear.family import FULL_UP_TO
from causalmerge.engine.linear.pairs import covered_pairs, pair_table
from causalmerge.engine.linear.reading import Matrix, Reading, read
from causalmerge.engine.linear.structure import Bounds, Structure, from_constraints, from_knowledge
from causalmerge.engine.resampling import over_resamples
from causalmerge.errors import InputError
from causalmerge.evidence.doses import with_doses
from causalmerge.evidence.effects import numeric, rows_of
from causalmerge.records import UNORDERED, Relation, Status
from causalmerge.result.linear import ErrorCovariance, LinearFindings, TotalEffect
from causalmerge.result.model import Result
from causalmerge.result.parts import Edge, Graph, Row
from causalmerge.study.model import Study
from causalmerge.study.names import listed

MOST_VARIABLES = {"lininf": 50, "heh": 50, "bilin": 20, "ehs": 150}
ENGINE_SHARE = 0.7  # of the time limit
AGREEMENT = 0.5  # a finding needs more than this share of the resamples


def lininf(study: Study) -> Result:
    study, notes = with_doses(study)
    admit(study)
    settings, deadline = study.settings, Deadline(study.settings.time_limit)
    if settings.lininf.method == "lininf":
        structure = from_constraints(study, settings.time_limit and settings.time_limit * ENGINE_SHARE)
    else:
        structure = from_knowledge(study)
    with progress.task("Solving the equations"):
        reading = read(structure, deadline, study)
    if settings.lininf.method != "ehs" and any(math.isfinite(rows_of(dataset)) for dataset in numeric(study)):
        reading, structure = _calibrated(reading, structure, study, deadline)
    units = reading.scale / reading.scale[:, None]
    rows = (
        *_rows("direct", reading.direct, structure.direct, units, reading.complete, study),
        *_rows("confounder", reading.errors, structure.confounder, None, reading.complete, study),
    )
    return Result(
        "lininf",
        study.names,
        _findings(reading, units, study),
        complete=structure.complete and reading.complete,
        graphs=(Graph("causal", tuple(_edge(row) for row in rows if row.status == "present")),),
        relations=("direct", "confounder"),
        statuses=rows,
        warnings=(*notes, *structure.warnings, *_warnings(reading, study)),
    )


def admit(study: Study) -> None:
    method, size = study.settings.lininf.method, len(study.variables)
    if discrete := [variable.name for variable in study.variables if variable.levels is not None]:
        raise InputError(
            f"lininf fits linear effects between continuous variables, and these are discrete: {listed(discrete)}. "
            "Use sat-search, or declare those that are quantities under `variables` with `type: continuous`."
        )
    if not numeric(study):
        raise InputError("lininf needs a table or a covariance matrix. For graphs and statements, use sat-search.")
    if size < 2:
        raise InputError("lininf needs at least two variables.")
    if size > MOST_VARIABLES[method]:
        other = "set lininf.method to ehs" if size <= MOST_VARIABLES["ehs"] else "use gies"
        raise InputError(
            f"The {method} method of lininf takes at most {MOST_VARIABLES[method]} variables, and the study has "
            f"{size}. Measure fewer, or {other}."
        )


def _calibrated(reading: Reading, structure: Structure, study: Study, deadline: Deadline) -> tuple[Reading, Structure]:
    """Withdraw what most resamples do not repeat. What the constraint engine decided is calibrated already."""
    work = partial(read, structure, deadline)
    repeats = over_resamples(work, study, study.settings.lininf.resamples, "Calibrating the equations")

    def voted(own: Matrix, others: list[Matrix], bounds: Bounds) -> tuple[Matrix, Bounds]:
        valued = np.mean([~np.isnan(other.value) for other in others], axis=0)
        share = np.mean([own.present & other.present | own.absent & other.absent for other in others], axis=0)
        decided = (own.present | own.absent) & bounds.open
        doubtful = (valued <= AGREEMENT) | decided & own.absent & (share <= AGREEMENT)
        own = own._replace(present=own.present & (share > AGREEMENT)).without(doubtful)
        return own, bounds._replace(confidence=np.where(decided, share, bounds.confidence))

    direct, links = voted(reading.direct, [repeat.direct for repeat in repeats], structure.direct)
    errors, confounders = voted(reading.errors, [repeat.errors for repeat in repeats], structure.confounder)
    total, _ = voted(reading.total, [repeat.total for repeat in repeats], structure.ancestor)
    complete = reading.complete and all(repeat.complete for repeat in repeats)
    reading = replace(reading, direct=direct, total=total, errors=errors, complete=complete)
    return reading, replace(structure, direct=links, confounder=confounders)


def _rows(
    relation: Relation, found: Matrix, bounds: Bounds, units: Floats | None, complete: bool, study: Study
) -> Iterator[Row]:
    """The rows that are not absent. With `units`, they carry their values."""
    possible = bounds.possible & ~found.absent
    for a, b in np.argwhere(np.triu(possible) if relation in UNORDERED else possible).tolist():
        status: Status = "unknown" if complete and not bounds.undecided[a, b] else "undecided"
        confidence = None
        if bounds.present[a, b] or found.present[a, b]:
            status, confidence = "present", _number(bounds.confidence[a, b])
        value, interval = (None, None) if units is None else _estimate(found, a, b, units)
        yield Row(study.names[a], study.names[b], relation, status, confidence, value, interval)


def _edge(row: Row) -> Edge:
    return Edge(row.source, row.target, "-->" if row.relation == "direct" else "<->", coefficient=row.coefficient)


def _findings(reading: Reading, units: Floats, study: Study) -> LinearFindings:
    names, total, errors = study.names, reading.total, reading.errors
    totals = [TotalEffect(names[a], names[b], *_estimate(total, a, b, units)) for a, b in _clearest_first(total)]
    squared_units, covariances = np.outer(reading.scale, reading.scale), []
    for a, b in _clearest_first(errors):
        value, interval = _estimate(errors, a, b, squared_units)
        if a <= b and value is not None:
            covariances.append(ErrorCovariance(names[a], names[b], value, interval))
    stable, radius = stability(np.where(reading.direct.absent, 0, reading.direct.value))
    pairs = pair_table(study, covered_pairs(numeric(study), len(names)))
    return LinearFindings(stable, radius, reading.fit, tuple(totals), tuple(covariances), pairs)


def _clearest_first(found: Matrix) -> list[list[int]]:
    """The cells that are not zero: those shown present, then the others with a value, then the rest."""
    cells = np.argwhere(~found.absent)
    rank = (1 * np.isnan(found.value) + ~found.present)[~found.absent]
    return cells[np.argsort(rank, kind="stable")].tolist()


def _estimate(found: Matrix, a: int, b: int, units: Floats) -> tuple[float | None, tuple[float, float] | None]:
    """A value in the user's units and, unless the data are exact, its interval."""
    value, error, unit = found.value.item(a, b), found.error.item(a, b), units.item(a, b)
    interval = ((value - Z95 * error) * unit, (value + Z95 * error) * unit) if error > SHARP else None
    return _number(value * unit), None if math.isnan(value) else interval


def _number(value: float) -> float | None:
    return None if math.isnan(value) else float(value)


def _warnings(reading: Reading, study: Study) -> Iterator[str]:
    if not any(dataset.intervened | dataset.shifted for dataset in numeric(study)):
        yield "No dataset is an experiment, so links can be ruled out but not sized. `suggest` plans experiments."
    if reading.unused:
        yield (
            f"No effect could be measured in {listed(reading.unused)}. Where targets are constant or shifted, or rows "
            "very few, lininf needs means, and an observational dataset that measures the targets at other levels."
        )
    if reading.fit and reading.poor_fit:
        yield (
            f"The equations fit poorly (p = {reading.fit.p_value:.2g}, worst for {reading.fit.worst}), so an "
            "assumption is broken: effects are not linear, an intervention is not surgical, the datasets differ in "
            "units or mechanisms, paths cancel, or the knowledge is wrong. Errors are widened "
            f"{math.sqrt(reading.fit.misfit):.3g} times."
        )
    if reading.sets:
        yield (
            f"Past {FULL_UP_TO} variables lininf uses a bounded family of intervention sets, here {reading.sets}. "
            "The full family might identify more."
        )
