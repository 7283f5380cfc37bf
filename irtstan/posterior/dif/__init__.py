"""Differential item functioning. See docs/derivations.md ("DIF")."""
