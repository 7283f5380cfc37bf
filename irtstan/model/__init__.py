"""A model as an object: a family of items, a population of persons, and a prior on the items."""
