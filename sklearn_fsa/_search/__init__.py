"""Ways to find the best subsets. Knows nothing of estimators or frames."""
