"""The walk rules of one lane as Horn clauses, which rule out every d-connecting walk at once.

Each node has a variable for "reached" and one for "a walk may leave it against an arrowhead". The true reach of a
graph satisfies the clauses under either separation, so what the lane is known to reach can be asserted as well. That
is what lets the solver reason across variables that a dataset does not measure. Whatever sigma-separation connects
beyond d-separation is left to single lessons.
"""

import numpy as np

from causalmerge.arrays import Bools, Ints
from causalmerge.graphs.separation import CAUSE, CONFOUNDER, GIVEN, SOURCE


def walk_clauses(roles: Bools, cut: Bools, edges: Ints, numbers: Ints, reached: Ints, back: Ints, true: int) -> Ints:
    """`roles[role, node]` describes the lane. `numbers`, `reached` and `back` are variables, or plus or minus `true`."""
    given, directed = roles[GIVEN], roles[CAUSE].any()
    a, b, kind = edges.T
    confounder = kind == CONFOUNDER
    forth = np.where(given, -true, np.where(roles[SOURCE] | roles[CAUSE], true, reached))
    back = np.where(roles[SOURCE], true, np.where(directed | (forth == -true) & ~given, -true, back))
    by_head, by_tail = np.where(given, back, forth), np.where(given, true, back)
    onward = np.column_stack([-np.where(confounder, back[a], forth[a]), -numbers, by_head[b]])
    backward = np.column_stack([-back[b], -numbers, np.where(confounder, by_head[a], by_tail[a])])
    live = ~(cut[b] | confounder & cut[a])
    reaching = np.column_stack([-back, np.full(len(cut), -true), forth])[~given]
    clauses = np.concatenate([onward[live], backward[live], reaching])
    return clauses[(clauses != true).all(axis=1)]
