"""The commands that run no search: `check`, `summarize` and `compare`."""
