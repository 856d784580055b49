"""The commands that answer a study. The table is light to import, so that `--help` is quick."""

from collections.abc import Callable
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from causalmerge.result.model import Result
    from causalmerge.study.model import Study


class Command(NamedTuple):
    path: str  # of the function, under causalmerge.engine
    purpose: str
    searches: bool = True  # it reports graphs and statuses, which can be bootstrapped and expected

    def engine(self) -> Callable[["Study"], "Result"]:
        return getattr(self._module(), self.path.rpartition(".")[2])

    def admit(self, study: "Study") -> None:
        """Raise what the command would refuse the study with, and do no search."""
        self._module().admit(study)

    def _module(self) -> ModuleType:
        return import_module(f"causalmerge.engine.{self.path.rpartition('.')[0]}")


COMMANDS = {
    "pool-test": Command("pool_test.pool_test", "Test independences, pooled over the datasets.", searches=False),
    "pc": Command("one_graph.pc.pc", "One graph, assuming no hidden confounders."),
    "fci": Command("one_graph.fci.fci", "One graph that allows hidden confounders."),
    "iod": Command("constraints.iod.iod", "Every graph that fits datasets with overlapping variables."),
    "ion": Command("constraints.ion.ion", "Every graph that fits several PAGs with overlapping variables."),
    "gies": Command("gies.search.gies", "The best-scoring graph from observations and experiments."),
    "sat-search": Command(
        "constraints.sat_search.sat_search", "What any mix of datasets and experiments decides, with cycles."
    ),
    "lininf": Command("linear.lininf.lininf", "Sizes of direct effects in a linear model, from experiments."),
    "suggest": Command("linear.suggest.suggest", "Which experiment or measurement to run next.", searches=False),
}
