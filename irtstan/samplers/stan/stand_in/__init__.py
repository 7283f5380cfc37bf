"""A likelihood for NUTS whose cost is free of the number of persons, and its correction."""
