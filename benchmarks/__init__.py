"""Side-by-side measurements. Run one as `python -m benchmarks.NAME`, or all with `make bench`."""

import os

# Set before NumPy loads, so that causalmerge and its peers all get one thread.
for _library in ("OMP", "OPENBLAS", "MKL", "NUMBA", "RAYON"):
    os.environ[f"{_library}_NUM_THREADS"] = "1"
