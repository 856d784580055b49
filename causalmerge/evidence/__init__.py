"""What the data say: independence tests and oracles here, with scores and linear effects in their own packages."""
