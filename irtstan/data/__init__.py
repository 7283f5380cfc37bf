"""Responses, and every way to get them."""
