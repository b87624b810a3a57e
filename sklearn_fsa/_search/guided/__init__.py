"""A search for models that are refitted, which their own importances guide."""
