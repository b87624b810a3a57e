"""Tables, their rows, and subsets of units. Knows nothing of terms, models or scores."""
