"""Coefficients averaged over models, as in Burnham and Anderson (2004), equation 4."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from .estimates import Predictors, intervals, tabulate_estimates


def average(models: Sequence[Predictors], weights: np.ndarray, confidence: float) -> pd.DataFrame:
    """Full averages: a model that lacks a coefficient has it at 0, with no error.

    As in MuMIn's adjusted errors, each model's are widened by Student's quantile over the normal.
    """
    tables, level = (
        [tabulate_estimates(model, confidence) for model in models],
        (1 + confidence) / 2,
    )
    for table, model in zip(tables, models, strict=True):
        table["std_error"] *= stdtrit(next(iter(model.values())).residual_df, level) / ndtri(level)
    index = tables[0].index.append([table.index for table in tables[1:]]).unique()
    estimates, errors = np.nan_to_num(
        [table[["estimate", "std_error"]].reindex(index).to_numpy() for table in tables]
    ).T
    mean = estimates @ weights
    variance = (errors**2 + (estimates - mean[:, None]) ** 2) @ weights
    return intervals(mean, np.sqrt(variance), confidence).set_index(index)
