"""Ability given the background: a mean and an sd for each group, and a latent regression."""
