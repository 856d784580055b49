"""Graph types, separation, orientation rules and equivalence classes. No statistics."""
