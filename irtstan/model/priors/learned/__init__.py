"""A hierarchical prior for the ogives, whose own parameters are learned from the items."""
