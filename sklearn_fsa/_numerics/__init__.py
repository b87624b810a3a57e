"""Moments, factorisations and rank, with one model of their rounding errors."""

from .blocks import BLOCK, Matrix, dense, in_blocks
from .factorisations import factor, svd
from .least_squares import fit_least_squares, leverages
from .moments import Moments, remove_large_means
from .rank import independent_columns, spans, unresolved_columns
from .rounding import column_tolerances

__all__ = [
    "BLOCK",
    "Matrix",
    "Moments",
    "column_tolerances",
    "dense",
    "factor",
    "fit_least_squares",
    "in_blocks",
    "independent_columns",
    "leverages",
    "remove_large_means",
    "spans",
    "svd",
    "unresolved_columns",
]
