"""Frames and arrays to units and design matrices. Knows nothing of scores."""
