"""The engines for any estimator: fit a copy of it to each candidate's columns."""
