"""Logistic, Poisson and gamma regression, by Newton's method."""
