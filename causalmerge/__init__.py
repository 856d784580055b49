"""Learn one causal structure from many overlapping and experimental datasets."""

__version__ = "0.1.0"
