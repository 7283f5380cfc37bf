"""The fit, and everything that is computed from it."""
