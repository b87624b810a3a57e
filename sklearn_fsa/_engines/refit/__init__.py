"""The engine for any estimator: fit a copy of it to each candidate's columns."""

from .engine import RefitEngine

__all__ = ["RefitEngine"]
