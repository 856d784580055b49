"""Random causal models and the studies drawn from them."""
