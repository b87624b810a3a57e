"""What a search minimises: criteria, and metrics on held-out rows. Knows nothing of engines."""
