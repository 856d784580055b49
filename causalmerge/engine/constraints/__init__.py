"""The lazy constraint engine, and `sat-search`, `iod` and `ion` on it."""
