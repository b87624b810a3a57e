"""The test rows of folds whose training rows lack one of their levels."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._data.table import Table, take_rows
from .._objectives.cross_validation import Fold
from .dataset import Dataset


def recode_test_rows(
    data: Dataset, folds: Sequence[Fold], *, centred: bool = False
) -> dict[int, Table]:
    """For each such fold, the design on its test rows, coded as `predict` would code them.

    Every other fold's test rows are simply those of the whole design.
    """
    encoder, table, weights = data.terms.placement.encoder, data.table, data.rows.weights
    codes = [np.unique(each, return_inverse=True)[1] for each in encoder.coding.codes(table)]
    lacking = [place for place, fold in enumerate(folds) if _lacks_a_level(codes, *fold)]
    origins = encoder.origins(table) if centred and lacking else {}
    recoded = {}
    for place in lacking:
        train, test = folds[place]
        coding = encoder.coding.trained_on(table, weights * np.bincount(train, None, len(weights)))
        recoded[place] = replace(encoder, coding=coding).matrix(
            take_rows(table, test), origins=origins
        )
    return recoded


def _lacks_a_level(codes: list[np.ndarray], train: np.ndarray, test: np.ndarray) -> bool:
    return any(not np.bincount(each[train], None, len(each))[each[test]].all() for each in codes)
