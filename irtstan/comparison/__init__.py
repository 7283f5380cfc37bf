"""The harness that compares samplers in ESS per second."""
