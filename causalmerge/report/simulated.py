"""A simulated study as the files that a user would bring, and its true graph."""

import io
import math
import re
from typing import Any

import numpy as np
import yaml

from causalmerge.records import Name
from causalmerge.report.exports import csv_text, to_tetrad
from causalmerge.result.parts import named_graph
from causalmerge.simulation.models import LinearModel
from causalmerge.simulation.studies import Simulation
from causalmerge.study.sources import Moments, Table

SPEC, TRUTH, EFFECTS = "spec.yaml", "truth.txt", "effects.csv"


def study_files(simulation: Simulation) -> dict[str, str]:
    """The text of each file by its name, with the spec last."""
    study = simulation.study
    nodes = [*study.names, *map(Name, simulation.hidden)]
    truth = named_graph("causal", simulation.graph, nodes)
    files = {TRUTH: to_tetrad(nodes, truth)}
    if isinstance(simulation.model, LinearModel):
        effects = simulation.model.effects
        rows = [(nodes[a], nodes[b], float(effects[a, b])) for a, b in np.argwhere(simulation.graph.direct)]
        files[EFFECTS] = csv_text([("from", "to", "coefficient"), *rows])
    entries = []
    for dataset in study.datasets:
        names, source = [str(study.names[variable]) for variable in dataset.measured], dataset.source
        file = re.sub(r"[^\w-]", "_", dataset.name) + ".csv"
        while file.lower() in map(str.lower, files):
            file = f"_{file}"
        entry: dict[str, Any] = {"graph": TRUTH, "measured": names}
        if isinstance(source, Table):
            files[file], entry = _matrix(names, source.values, "%.6g"), {"path": file}
        elif isinstance(source, Moments):
            files[file] = _matrix(names, source.covariance, "%.17g")
            entry = {"covariance": file, "samples": int(source.rows) if math.isfinite(source.rows) else math.inf}
        if dataset.intervened:
            entry["intervened"] = [str(study.names[variable]) for variable in sorted(dataset.intervened)]
        entries.append({"name": str(dataset.name), **entry})
    discrete = {str(variable.name): {"type": "discrete"} for variable in study.variables if variable.levels}
    spec = {"datasets": entries} | ({"variables": discrete} if discrete else {})
    text = yaml.safe_dump(spec, sort_keys=False, default_flow_style=None, allow_unicode=True, width=120)
    return files | {SPEC: f"# A simulated study. Its true graph is in {TRUTH}.\n{text}"}


def _matrix(names: list[str], values: np.ndarray, number: str) -> str:
    text = io.StringIO()
    np.savetxt(text, values, number, ",")
    return csv_text([names]) + text.getvalue()
