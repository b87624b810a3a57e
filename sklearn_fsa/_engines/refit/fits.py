"""What goes into one refit, and what is read from it."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..._data.design import Design
from ..._data.table import take_columns
from ..._models.fitting import call_model
from ..base import Note, Problem


class Record(NamedTuple):
    """One entry of `SCORES`."""

    loss: float
    std: float = 0.0
    misfit: float = 0.0
    df: float = 0.0
    note: Note = Note.NONE


def candidate_columns(design: Design, columns: np.ndarray) -> Any:
    X, names = take_columns(design.matrix, columns), design.column_names
    return X if names is None else pd.DataFrame(X, columns=[names[c] for c in columns])


def respond(
    problem: Problem, fitted: Any, X: Any, response: str, offset: np.ndarray | None
) -> np.ndarray:
    """What a metric reads, for all classes, though the training rows may have lacked one."""
    arguments = {} if offset is None else {"offset": offset}

    def call(method: str) -> np.ndarray:
        return np.asarray(call_model(fitted, method, X, **arguments))

    if response == "mean":
        return call("predict").reshape(X.shape[0])
    classes = problem.classes
    if response == "label":
        return np.searchsorted(classes, call("predict"))
    if response == "ranking" and hasattr(fitted, "decision_function"):
        seen, unseen = call("decision_function"), -np.inf
        seen = np.column_stack([-seen, seen]) if seen.ndim == 1 else seen
    else:
        seen, unseen = call("predict_proba"), 0.0
    values = np.full((len(seen), len(classes)), unseen)
    values[:, np.searchsorted(classes, fitted.classes_)] = seen
    return values[:, 1] if response == "ranking" and len(classes) == 2 else values
