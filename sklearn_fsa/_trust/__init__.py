"""Repeat a whole selection on altered data, to say how far to trust it."""
