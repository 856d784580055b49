"""The file of moments that stands in for a continuous dataset, so that a site need not share a row."""

import json
import math
from dataclasses import replace
from typing import get_args

import numpy as np

from causalmerge.arrays import Floats
from causalmerge.errors import InputError
from causalmerge.study.drafts import Draft, Reading
from causalmerge.study.files import File
from causalmerge.study.model import Dataset, Study
from causalmerge.study.moment_files import checked_moments
from causalmerge.study.names import Mention, listed, quoted, tidy
from causalmerge.study.rows import moments_of
from causalmerge.study.sources import Moments, Table
from causalmerge.study.spec import DatasetSpec, Transform

KIND, FORMAT = "causalmerge summary", 1
FEWEST_ROWS = 10  # the moments of fewer come close to showing the rows


def summary_text(study: Study, dataset: Dataset) -> str:
    names = [study.names[variable] for variable in dataset.measured]
    if discrete := [study.names[v] for v in dataset.measured if study.variables[v].levels is not None]:
        raise InputError(
            f"{dataset.name} has discrete variables, which moments cannot stand in for: {listed(discrete)}. In a spec, "
            "list them as `unobserved` or give them `type: continuous`."
        )
    moments, worth = _moments(dataset, names)
    document = {
        "kind": KIND,
        "format": FORMAT,
        "rows": int(moments.rows),
        "efficiency": dataset.efficiency * worth,
        "variables": names,
        "intervened": [study.names[variable] for variable in sorted(dataset.intervened)],
        "shifted": [study.names[variable] for variable in sorted(dataset.shifted)],
        "transforms": list(dataset.transforms or ["none"] * len(names)),
        "mean": None if moments.mean is None else moments.mean.tolist(),
    }
    head = "".join(f'  "{key}": {json.dumps(value, ensure_ascii=False)},\n' for key, value in document.items())
    matrix = ",\n    ".join(map(json.dumps, moments.covariance.tolist()))
    return f'{{\n{head}  "covariance": [\n    {matrix}\n  ]\n}}\n'


def _moments(dataset: Dataset, names: list) -> tuple[Moments, float]:
    """Also the share of the rows that they may count for."""
    source = dataset.source
    if not isinstance(source, Table | Moments) or math.isinf(source.rows):
        raise InputError(f"{dataset.name} is not sampled data, so there is nothing to summarize.")
    complete = int((~np.isnan(source.values).any(axis=1)).sum()) if isinstance(source, Table) else source.rows
    if complete < FEWEST_ROWS:
        gaps = np.isnan(source.values).sum(axis=0) if isinstance(source, Table) else np.zeros(1)
        mend = f" Most gaps are in {names[gaps.argmax()]}; list it as `unobserved`." if gaps.any() else ""
        raise InputError(
            f"{dataset.name} has {complete:g} complete rows. A summary needs {FEWEST_ROWS}, or it gives rows away.{mend}"
        )
    if isinstance(source, Moments):
        return source, 1.0
    return moments_of([source.values]) or _estimated(source.values), complete / source.rows


def _estimated(values: Floats) -> Moments:
    """The Gaussian maximum-likelihood moments of rows with missing cells, by EM."""
    centre, spread = np.nanmean(values, axis=0), np.nanstd(values, axis=0)
    spread[np.nanmin(values, axis=0) == np.nanmax(values, axis=0)] = 0
    filled = np.nan_to_num((values - centre) / np.where(spread > 0, spread, math.inf))
    patterns, member = np.unique(np.isnan(values), axis=0, return_inverse=True)
    groups = np.split(np.argsort(member, kind="stable"), np.cumsum(np.bincount(member))[:-1])
    mean, covariance = np.zeros(len(centre)), np.eye(len(centre))
    for _ in range(100):
        precision, unexplained = np.linalg.inv(covariance + 1e-12 * np.eye(len(mean))), np.zeros_like(covariance)
        for gaps, rows in zip(patterns, groups, strict=True):
            residual = np.linalg.inv(precision[gaps][:, gaps])
            slopes = -precision[~gaps][:, gaps] @ residual
            filled[np.ix_(rows, gaps)] = mean[gaps] + (filled[rows][:, ~gaps] - mean[~gaps]) @ slopes
            unexplained[np.ix_(gaps, gaps)] += len(rows) * residual
        mean, before = filled.mean(axis=0), covariance
        covariance = ((filled - mean).T @ (filled - mean) + unexplained) / (len(values) - 1)
        if np.abs(covariance - before).max() < 1e-6:
            break
    return Moments(len(values), covariance * np.outer(spread, spread), centre + mean * spread)


def summary_draft(name: str, file: File, spec: DatasetSpec, reading: Reading) -> Draft:
    """The file's own roles hold unless the spec states others."""
    document = file.json(file.text())
    if not isinstance(document, dict) or document.get("kind") != KIND:
        raise InputError(f"{file.label} is not a file from `causalmerge summarize`.")
    if document.get("format") != FORMAT:
        found = quoted(str(document.get("format")))
        raise InputError(f"{file.label} has format {found}, but this version reads {FORMAT}. Upgrade causalmerge.")
    try:
        header = [tidy(variable) for variable in document["variables"]]
        roles = {role: [tidy(target) for target in document[role]] for role in ("intervened", "shifted")}
        mean = None if document["mean"] is None else np.array(document["mean"], float).reshape(len(header))
        covariance = np.array(document["covariance"], float).reshape(len(header), len(header))
        moments, efficiency = Moments(int(document["rows"]), covariance, mean), float(document["efficiency"])
        transforms = dict(zip(header, document["transforms"], strict=True))
        if not (moments.rows > 1 and 0 < efficiency <= 1 and set(transforms.values()) <= set(get_args(Transform))):
            raise ValueError("rows, efficiency or transforms are out of range")
        if mean is not None and not np.isfinite(mean).all():
            raise ValueError("a mean is not finite")
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{file.label} is damaged ({error}). Run `causalmerge summarize` again.") from error
    renamed = {tidy(old).casefold(): new for old, new in (spec.rename or {}).items()}
    for role, targets in roles.items():
        if getattr(spec, role) is None:
            mentions = tuple(Mention.at(file.label, renamed.get(target.casefold(), target)) for target in targets)
            spec = replace(spec, **{role: mentions})  # type: ignore[arg-type]
    draft = reading.moments_draft(name, file.label, header, spec, checked_moments(file.label, header, moments))
    return replace(draft, efficiency=efficiency, transforms=transforms)
