"""A spec and its files in, a checked `Study` out."""
