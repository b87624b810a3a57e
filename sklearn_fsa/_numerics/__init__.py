"""Moments, factorisations and rank, with one model of their rounding errors."""

from .blocks import BLOCK, Matrix, dense, in_blocks
from .least_squares import factor, fit_least_squares, leverages, spans
from .moments import Moments, remove_large_means

__all__ = [
    "BLOCK",
    "Matrix",
    "Moments",
    "dense",
    "factor",
    "fit_least_squares",
    "in_blocks",
    "leverages",
    "remove_large_means",
    "spans",
]
