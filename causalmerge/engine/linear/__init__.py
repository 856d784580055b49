"""Linear cyclic models: `lininf` finds their coefficients and `suggest` plans the experiments that would."""
