"""Models that scikit-learn lacks. Knows nothing of searching."""
