"""Least squares and ridge regression, from the columns' inner products."""
