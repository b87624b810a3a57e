"""Binomial models that the GLM engine lacks: other links, and counts of successes and failures."""
