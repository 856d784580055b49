"""From independence tests to a skeleton and its marks. `pc`, `fci`, MMHC and the constraint engine share this."""
