"""`pc` and `fci`: one graph from datasets that can be pooled."""
