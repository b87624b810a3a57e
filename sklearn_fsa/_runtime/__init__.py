"""Compilation, parallel work and time limits, for every other layer."""
