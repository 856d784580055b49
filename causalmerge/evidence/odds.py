"""The log odds with which a test enters the constraint engine."""

import numpy as np

from causalmerge.arrays import Floats

HEAVIEST = 30.0  # past this, a test is likelier to be wrong through its assumptions than through chance


def log_bayes_factor(z: Floats | float, spread: Floats | float) -> Floats:
    """Of an effect against none, under a normal prior whose variance in units of z is `spread`."""
    return np.asarray(z**2 * spread / (1 + spread) - np.log1p(spread)) / 2
