"""A checked study: its variables, its datasets with their roles, knowledge and settings.

Variables and datasets are sorted by name, so no finding can depend on the order of columns or files. Everything else
refers to a variable by its position.
"""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from causalmerge.records import Name
from causalmerge.study.knowledge import Knowledge
from causalmerge.study.settings import Settings
from causalmerge.study.sources import Source


@dataclass(frozen=True)
class Variable:
    name: Name
    levels: tuple[str, ...] | None = None  # None where the variable is continuous
    declared: bool = False  # the spec states the type, so it was not inferred


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    measured: tuple[int, ...]  # ascending
    source: Source
    intervened: frozenset[int] = frozenset()  # set surgically; always among the measured
    held: frozenset[int] = frozenset()  # the intervened that stay at one value, so every test is given them
    shifted: frozenset[int] = frozenset()  # the mechanism differs here but keeps its causes
    file: str | None = None  # relative to the spec
    digest: str | None = None
    efficiency: float = 1.0  # what a row is worth: below 1 where rows are autocorrelated or repeated
    transforms: tuple[str, ...] = ()  # already applied to each measured variable; empty where there are none


@dataclass(frozen=True, eq=False)
class Study:
    variables: tuple[Variable, ...]
    datasets: tuple[Dataset, ...]
    knowledge: Knowledge = field(default_factory=Knowledge)
    settings: Settings = field(default_factory=Settings)
    warnings: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()  # everything that was read, the spec included
    globs: tuple[Path, ...] = ()  # the patterns that were expanded, which a new file may match

    @cached_property
    def names(self) -> tuple[Name, ...]:
        return tuple(variable.name for variable in self.variables)

    @cached_property
    def index(self) -> dict[Name, int]:
        return {name: position for position, name in enumerate(self.names)}

    @cached_property
    def experiments(self) -> tuple[tuple[Dataset, ...], ...]:
        """The datasets grouped by intervention set. Only those of one group may be pooled."""
        groups: dict[tuple[tuple[int, ...], ...], list[Dataset]] = {}
        for dataset in self.datasets:
            groups.setdefault((tuple(sorted(dataset.intervened)), tuple(sorted(dataset.held))), []).append(dataset)
        return tuple(tuple(groups[key]) for key in sorted(groups))
