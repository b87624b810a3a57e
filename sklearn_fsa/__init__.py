"""Fast best-subset, interaction and stepwise selection for scikit-learn."""
