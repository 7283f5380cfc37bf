"""Sums ability out on a grid. It knows table rows and nodes, and nothing of any model."""
