import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from causalmerge.graphs.ancestry import Ancestry, mask_of, matrix_of
from causalmerge.graphs.causal import CausalGraph

arrows = st.lists(st.tuples(st.integers(0, 8), st.integers(0, 8)).filter(lambda pair: pair[0] != pair[1]), max_size=25)


@given(arrows, arrows)
def test_an_arrow_is_added_unless_it_closes_a_cycle_or_a_barred_path(offered, barred):
    ancestry, kept = Ancestry(9, [mask_of(b for a, b in barred[:5] if a == node) for node in range(9)]), []
    for arrow in offered:
        paths = CausalGraph.of(9, [*kept, arrow]).ancestry()
        allowed = not paths.diagonal().any() and not any(paths[pair] for pair in barred[:5])
        assert ancestry.add(*arrow) == allowed
        kept += [arrow] * allowed
    assert np.array_equal(matrix_of(ancestry.descendants), CausalGraph.of(9, kept).ancestry())
    assert np.array_equal(matrix_of(ancestry.ancestors), matrix_of(ancestry.descendants).T)
