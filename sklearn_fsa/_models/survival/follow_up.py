"""A survival response, read and checked."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from ..._data.rows import Rows

FOLLOW_UP = ("strata", "entry")
"""The arguments of `fit` that belong with a survival y, in `Rows.params`."""
# Times that agree to this share are tied. They differ by rounding, as 0.1 + 0.2 and 0.3 do.
_SAME_TIME = 1e-11


class FollowUp(NamedTuple):
    """When each row's observation ended and began, whether in an event, and in which stratum."""

    time: np.ndarray
    event: np.ndarray
    entry: np.ndarray | None
    strata: np.ndarray | None
    """Numbered from 0, in order of first appearance."""

    @classmethod
    def of(cls, rows: Rows) -> Self:
        """From y, which is (time, event) or (start, stop, event), and the rows' other arguments."""
        y, entry, strata = rows.y, rows.params.get("entry"), rows.params.get("strata")
        if y.shape[1:] not in ((2,), (3,)):
            raise ValueError(
                "A Cox model needs y to have two columns, time and event, or three: start, stop "
                f"and event. Its shape is {y.shape}."
            )
        if y.shape[1] == 3 and entry is not None:
            raise ValueError("y has a start column, so entry must be left out.")
        time, event = y[:, -2], y[:, -1]
        if not np.isin(event, (0, 1)).all():
            raise ValueError(
                "The last column of y must be 1 for an event and 0 for a censored row. The one "
                "before it is the time."
            )
        if y.shape[1] == 2 and entry is None:
            (time,) = _tied(time[None])
        else:
            entry = y[:, 0] if entry is None else np.asarray(entry, dtype=float)
            entry, time = _tied(np.array([entry, time]))
            if n_wrong := np.count_nonzero(~(entry < time)):
                raise ValueError(
                    f"A row is at risk after its entry and up to its time, but in {n_wrong} rows "
                    "the entry is not before the time. Drop those rows."
                )
        if strata is not None:
            strata = pd.factorize(strata)[0]
            if strata.min() < 0:
                raise ValueError(f"strata is missing in {np.sum(strata < 0)} rows. Drop them.")
        return cls(time, event == 1, entry, strata)


def _tied(times: np.ndarray) -> np.ndarray:
    distinct = np.unique(times)
    is_new = np.append(True, ~(np.diff(distinct) <= _SAME_TIME * np.abs(distinct[1:])))
    if is_new.all():
        return times
    return distinct[is_new][np.searchsorted(distinct[is_new], times, side="right") - 1]
