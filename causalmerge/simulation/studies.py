"""A whole study drawn from a random model: who measures what, who intervenes on what, and the data."""

import math
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np

from causalmerge.errors import InputError
from causalmerge.graphs.causal import CausalGraph
from causalmerge.records import About, Name
from causalmerge.simulation.models import DiscreteModel, LinearModel, random_graph
from causalmerge.study.model import Dataset, Study, Variable
from causalmerge.study.sources import Moments, Oracle, Source, Table

Model = LinearModel | DiscreteModel


@dataclass(frozen=True)
class Design:
    variables: Annotated[int, About("Number of variables", least=2, most=10_000)] = 8
    degree: Annotated[float, About("Mean number of direct edges at a variable", least=0)] = 2.0
    confounders: Annotated[int, About("Pairs with a hidden common cause", least=0)] = 0
    cycles: Annotated[bool, About("Allow feedback loops")] = False
    hubs: Annotated[bool, About("Let a few variables cause many")] = False
    datasets: Annotated[int, About("Observational datasets", least=0)] = 1
    experiments: Annotated[int, About("Experimental datasets", least=0)] = 0
    targets: Annotated[int, About("Most variables that one experiment sets", least=1)] = 1
    overlap: Annotated[float, About("Share of the variables that each dataset measures", least=0, most=1)] = 1.0
    rows: Annotated[int, About("Rows of each dataset", least=1)] = 1000
    experiment_rows: Annotated[int | None, About("Rows of each experiment, where they differ", least=1)] = None
    levels: Annotated[int | None, About("Make the variables discrete, with this many levels", least=2)] = None
    site_effects: Annotated[bool, About("Give each continuous dataset its own offsets and units")] = False
    source: Annotated[Literal["table", "covariance", "exact", "graph"], About("The form of the evidence")] = "table"
    seed: Annotated[int, About("Seed of the model and the data", least=0)] = 0


@dataclass(frozen=True, eq=False)
class Simulation:
    study: Study
    graph: CausalGraph
    model: Model


def simulate(design: Design) -> Simulation:
    if design.datasets + design.experiments == 0:
        raise InputError("A study needs a dataset or an experiment.")
    if design.levels and (design.cycles or design.source in ("covariance", "exact")):
        raise InputError("Discrete variables are simulated without cycles and not as covariances.")
    rng = np.random.default_rng(design.seed)
    edges = round(design.variables * design.degree / 2)
    graph = random_graph(rng, design.variables, edges, design.confounders, design.cycles, design.hubs)
    model = DiscreteModel.random(rng, graph, design.levels) if design.levels else LinearModel.random(rng, graph)
    return Simulation(draw_study(rng, design, graph, model), graph, model)


def draw_study(rng: np.random.Generator, design: Design, graph: CausalGraph, model: Model) -> Study:
    levels = tuple(map(str, range(design.levels))) if design.levels else None
    variables = tuple(Variable(Name(name), levels) for name in _numbered("V", design.variables))
    names = _numbered("experiment", design.experiments) + _numbered("site", design.datasets)
    datasets = []
    for number, (name, measured) in enumerate(zip(names, _coverage(rng, design), strict=True)):
        count = rng.integers(1, design.targets, endpoint=True) if number < design.experiments else 0
        intervened = frozenset(rng.choice(measured, min(count, len(measured) - 1), replace=False).tolist())
        source = _source(rng, design, graph, model, measured, intervened, variables)
        datasets.append(Dataset(name, tuple(measured), source, intervened))
    return Study(variables, tuple(datasets))


def _numbered(stem: str, count: int) -> list[str]:
    return [f"{stem}{number + 1:0{len(str(count))}}" for number in range(count)]


def _coverage(rng: np.random.Generator, design: Design) -> list[list[int]]:
    """Deal the variables out, so that each is measured somewhere, and fill every dataset up at random."""
    count = design.datasets + design.experiments
    size = max(2, round(design.overlap * design.variables), math.ceil(design.variables / count))
    dealt = rng.permutation(design.variables).tolist()
    hands = (dealt[number::count] + rng.permutation(design.variables).tolist() for number in range(count))
    return [sorted(list(dict.fromkeys(hand))[:size]) for hand in hands]


def _source(
    rng: np.random.Generator,
    design: Design,
    graph: CausalGraph,
    model: Model,
    measured: list[int],
    intervened: frozenset[int],
    variables: tuple[Variable, ...],
) -> Source:
    if design.source == "graph":
        hidden = sorted(set(range(len(graph))) - set(measured))
        order = np.ix_(measured + hidden, measured + hidden)
        reordered = CausalGraph(graph.direct[order], graph.confounded[order])
        return Oracle(reordered, tuple(variables[node].name for node in hidden))
    if design.source == "exact" and isinstance(model, LinearModel):
        return Moments(math.inf, model.covariance(intervened)[np.ix_(measured, measured)])
    rows = design.experiment_rows if intervened and design.experiment_rows else design.rows
    values = model.sample(rng, rows, intervened)[:, measured]
    if design.site_effects and not design.levels:
        values = values * rng.uniform(0.5, 2, len(measured)) + rng.normal(0, 2, len(measured))
    if design.source == "covariance":
        return Moments(rows, np.cov(values, rowvar=False), values.mean(axis=0))
    return Table(values)
