"""Models that are more than a choice of columns: interactions, and models on their own rows."""
