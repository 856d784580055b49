from itertools import combinations

import numpy as np
import pytest

from causalmerge.graphs.projection import latent_projection, mag_projection
from causalmerge.simulation.models import LinearModel, random_graph


@pytest.mark.parametrize("seed", range(25))
def test_the_mag_joins_the_pairs_that_no_set_makes_uncorrelated(seed):
    rng = np.random.default_rng(seed)
    graph = random_graph(rng, 8, 10, confounders=2)
    covariance, mag = LinearModel.random(rng, graph).covariance(), mag_projection(latent_projection(graph, 6))
    for a, b in combinations(range(6), 2):
        others = set(range(6)) - {a, b}
        sets = ([a, b, *given] for size in range(5) for given in combinations(others, size))
        separated = any(abs(np.linalg.inv(covariance[np.ix_(nodes, nodes)])[0, 1]) < 1e-10 for nodes in sets)
        assert mag.adjacent(a, b) != separated
        assert separated or (mag.edge(a, b) == "-->") == graph.ancestry()[a, b]
