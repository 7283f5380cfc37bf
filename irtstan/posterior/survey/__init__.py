"""Weighted estimates of a population, with the variance of its sampling design."""
