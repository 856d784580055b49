"""Which datasets share which parameters."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from causalmerge.study.model import Dataset, Study
from causalmerge.study.sources import Moments

Group = tuple[int, ...]
"""Datasets with one intercept."""

Block = tuple[Group, ...]
"""Datasets with one set of coefficients and one variance, or one table of probabilities."""

Sharing = tuple[Block, ...]


def fixed_sharing(study: Study, parameters: str) -> Sharing:
    everything = range(len(study.datasets))
    if parameters == "separate":
        return tuple(((number,),) for number in everything)
    alone = [number for number in everything if parameters == "centred" or lacks_mean(study.datasets[number])]
    return tidy([[*([number] for number in alone), set(everything) - set(alone)]])


def lacks_mean(dataset: Dataset) -> bool:
    return isinstance(dataset.source, Moments) and dataset.source.mean is None


def tidy(blocks: Iterable[Iterable[Iterable[int]]]) -> Sharing:
    """The one spelling of a sharing: sorted, with nothing empty."""
    ordered = (tuple(sorted(filter(None, (tuple(sorted(group)) for group in block)))) for block in blocks)
    return tuple(sorted(filter(None, ordered)))


@dataclass(frozen=True)
class Regimes:
    """The sharing as each variable has it: without the datasets that set it, and apart in those that shift it."""

    of: Sequence[int]  # by variable, a position in `sharings`
    sharings: Sequence[Sharing]

    @classmethod
    def within(cls, study: Study, sharing: Sharing) -> "Regimes":
        roles: list[tuple[list[int], list[int]]] = [([], []) for _ in study.variables]
        for number, dataset in enumerate(study.datasets):
            for variable in dataset.intervened:
                roles[variable][0].append(number)
            for variable in dataset.shifted - dataset.intervened:
                roles[variable][1].append(number)
        numbers: dict[Sharing, int] = {}
        by_role: dict[tuple[Group, Group], int] = {}
        for cut, shifted in ((tuple(cut), tuple(shifted)) for cut, shifted in roles):
            if (cut, shifted) not in by_role:
                rest = [[set(group).difference(cut, shifted) for group in block] for block in sharing]
                own = tidy([*rest, *([[number]] for number in shifted)])
                by_role[cut, shifted] = numbers.setdefault(own, len(numbers))
        return cls([by_role[tuple(cut), tuple(shifted)] for cut, shifted in roles], list(numbers))

    def __getitem__(self, variable: int) -> Sharing:
        return self.sharings[self.of[variable]]
