"""Ways to score subsets. Knows nothing of selectors."""
