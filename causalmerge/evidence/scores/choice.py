"""The score that suits a study."""

from collections.abc import Callable
from functools import partial

from causalmerge.errors import InputError
from causalmerge.evidence.scores.gaussian import GaussianScore
from causalmerge.evidence.scores.protocol import Score
from causalmerge.evidence.scores.samples import Columns, samples_of
from causalmerge.evidence.scores.sharing import Sharing
from causalmerge.study.model import Study
from causalmerge.study.sources import Moments, Table
from causalmerge.text import listed

MOST_COLUMNS = 20_000
MOST_INDICATORS = 500_000_000  # rows times levels; 2 GB

Scores = Callable[[Sharing], Score]


def scores_of(study: Study) -> Scores:
    """Prepare the data once, for scores that differ in what the datasets share."""
    if any(variable.levels is None for variable in study.variables):
        columns = Columns(study)
        return partial(GaussianScore, study, columns, samples_of(study, columns))
    from causalmerge.evidence.scores.discrete import Cells, DiscreteScore

    return partial(DiscreteScore, study, Cells(study))


def check_scorable(study: Study) -> None:
    settings = study.settings.gies
    continuous = [variable.name for variable in study.variables if variable.levels is None]
    for dataset in study.datasets:
        if not isinstance(dataset.source, Table | Moments):
            raise InputError(
                f"gies scores rows or covariances, and dataset {dataset.name} has neither. Use sat-search."
            )
        if isinstance(dataset.source, Moments) and settings.ranks:
            raise InputError(f"Dataset {dataset.name} has no rows to rank. Give its table, or set gies.ranks to false.")
    if continuous and settings.score == "bdeu":
        raise InputError(f"gies.score: bdeu needs discrete variables, and these are continuous: {listed(continuous)}.")
    if continuous and (columns := Columns(study).count) > MOST_COLUMNS:
        raise InputError(
            f"gies takes at most {MOST_COLUMNS:,} continuous variables and further levels of discrete ones, and "
            f"the study has {columns:,}. Measure fewer variables, or merge rare levels."
        )
    if not continuous and settings.parameters == "centred":
        raise InputError("gies.parameters: discrete variables have no intercepts to centre. Use shared or separate.")
    rows = sum(dataset.source.rows for dataset in study.datasets if isinstance(dataset.source, Table))
    if rows * (levels := sum(len(variable.levels or ()) for variable in study.variables)) > MOST_INDICATORS:
        raise InputError(
            f"gies counts at most {MOST_INDICATORS:,} rows times levels, and the study has {rows:,} rows and "
            f"{levels:,} levels. Measure fewer variables, or merge rare levels."
        )
