"""From the user's choices to the rows and the estimator that answer them."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import GammaRegressor, LinearRegression, PoissonRegressor

from .. import (
    ExhaustiveSelector,
    FeasibleSolutionSelector,
    PhalanxEnsembleClassifier,
    StepwiseGAICSelector,
    unpenalised_logistic,
)

QUESTIONS = {
    "subsets": ("The best subsets", "Which few columns explain the response best?"),
    "interaction": ("An interaction", "Which columns change one another's effect?"),
    "stepwise": ("A stepwise model", "Add or drop one column at a time, while that helps."),
    "ranking": ("A ranking of a rare class", "Which rows most likely have a rare outcome?"),
}
CRITERIA = {
    "auto": "Automatic: stricter when rows are few",
    "aic": "AIC: aims at prediction",
    "bic": "BIC: fewer columns",
    "ebic": "Extended BIC: for very many columns",
}
RANKING_CRITERIA = {"ahr": "Average hit rate: rewards the top of the list", "roc_auc": "ROC AUC"}
SEARCHES = {
    "auto": "Automatic: exact for few columns",
    "exact": "Exact: proves the best, but can take long",
    "swap": "By swaps: quick, without a proof",
}

_EXACT_SUBSETS = {"linear": 2**45}
_EXACT_SUBSETS_OTHERWISE = 2**25
_EXACT_INTERACTIONS = 50_000
"""The most models for which the automatic search is exact. Only subsets can be pruned."""


class Recipe:
    """A call that can be made, or written as code. Its arguments are literals, or calls."""

    def __init__(self, function: Any, *arguments: object, **keywords: object) -> None:
        self.function, self.arguments, self.keywords = function, arguments, keywords

    def make(self) -> Any:
        arguments = [each.make() if isinstance(each, Recipe) else each for each in self.arguments]
        return self.function(*arguments, **self.keywords)

    def __repr__(self) -> str:
        parts = [*map(repr, self.arguments), *(f"{k}={v!r}" for k, v in self.keywords.items())]
        line = f"{self.function.__name__}({', '.join(parts)})"
        lines = "".join(f"    {part},\n" for part in parts)
        return line if len(line) < 80 else f"{self.function.__name__}(\n{lines})"


MODELS = {
    "linear": ("Linear regression", Recipe(LinearRegression)),
    "poisson": ("Poisson regression, for counts", Recipe(PoissonRegressor, alpha=0)),
    "gamma": ("Gamma regression, for skewed amounts", Recipe(GammaRegressor, alpha=0)),
    "logistic": ("Logistic regression", Recipe(unpenalised_logistic)),
    "forest": ("Random forest", Recipe(RandomForestClassifier, 500)),
}


def outcomes(response: pd.Series) -> list[str | float]:
    """The values of a response that is a class, with the likeliest to be of interest first."""
    is_class = isinstance(response.dtype, pd.CategoricalDtype) or response.nunique() == 2
    return response.dropna().sort_values().unique().tolist()[::-1] if is_class else []


def outcome_name(outcome: str | float) -> str:
    """An outcome as the file has it, so 1 and not 1.0."""
    return outcome if isinstance(outcome, str) else f"{outcome:g}"


def suitable_models(response: pd.Series, question: str) -> list[str]:
    """The models that can be fitted to this response, with the default first."""
    if outcomes(response):
        return ["logistic", "forest"] if question == "ranking" else ["logistic"]
    values = response.dropna()
    models = ["linear", "gamma"] if values.min() > 0 else ["linear"]
    if values.min() >= 0 and (values % 1 == 0).all():
        # Counts that vary far more than a Poisson's would make every column look useful.
        is_poisson = values.min() == 0 and values.var() < 2 * values.mean()
        models.insert(0 if is_poisson else 1, "poisson")
    return models


def gap_rules(question: str) -> dict[str, str]:
    """What can be done about gaps in the other columns, with the default first."""
    rules = {
        "indicator": "Keep every row, and mark its gaps",
        "drop": "Leave out each row that has a gap",
    }
    own = {"own": "Fit each model to its own full rows"}
    return own | rules if question == "interaction" else rules


@dataclass(frozen=True)
class Choices:
    """The choices on the question page."""

    question: str
    response: str
    model: str
    outcome: str | float | None = None
    fixed: tuple[str, ...] = ()
    criterion: str = "auto"
    search: str = "auto"
    most_columns: int | None = None
    order: int = 2
    gaps: Literal["indicator", "drop", "own"] = "drop"

    def rows(self, table: pd.DataFrame) -> tuple[pd.DataFrame, pd.Series]:
        """X and y. A class becomes 1 for the outcome of interest, and 0 for any other."""
        table = table.dropna(subset=None if self.gaps == "drop" else [self.response])
        X, y = table.drop(columns=self.response), table[self.response]
        return X, y if self.outcome is None else (y == self.outcome).astype(int)

    def check(self, X: pd.DataFrame, y: pd.Series) -> None:
        """Refuse, in the page's own words, what the library would refuse in its own."""
        n_free = X.shape[1] - len(self.fixed)
        needed = self.order if self.question == "interaction" else 1
        if self.question == "ranking" and self.outcome is None:
            raise ValueError(
                f"A ranking needs a response that is a class, and “{self.response}” is a number. "
                "Choose another response, or make it a category on the Data page."
            )
        if n_free < needed:
            raise ValueError(
                f"The search needs {needed} or more columns besides the response and the fixed "
                f"ones, and has {n_free}."
            )
        if y.nunique() < 2:
            raise ValueError(
                f"The response does not vary in the {len(y):,} rows that are left without gaps. "
                "Choose another way to treat gaps, or leave out the columns that have most."
            )

    def estimator(self, X: pd.DataFrame) -> Recipe:
        model = MODELS[self.model][1]
        options: dict[str, object] = {}
        if self.fixed:
            options["fixed_features"] = list(self.fixed)
        if self.criterion != "auto":
            options["scoring"] = self.criterion
        if self.gaps != "drop" and X.isna().any(axis=None):
            # A model on few rows can win by luck. Half-samples must be able to meet this too.
            own_rows = {"min_nonmissing": len(X) // 4 or 1}
            options |= own_rows if self.gaps == "own" else {"missing": "indicator"}
        n_free = X.shape[1] - len(self.fixed)
        size = min(self.most_columns or n_free, n_free)
        if size < n_free:
            options["n_features_to_select"] = (1, size)
        match self.question:
            case "ranking":
                options |= {"pos_label": 1, "random_state": 0}
                return Recipe(PhalanxEnsembleClassifier, model, **options)
            case "stepwise":
                return Recipe(StepwiseGAICSelector, model, **options)
            case "interaction":
                options |= {"interactions": True, "n_features_to_select": self.order}
                is_small = math.comb(n_free, self.order) <= _EXACT_INTERACTIONS
            case _:
                n_subsets = sum(math.comb(n_free, k) for k in range(size + 1))
                is_small = n_subsets <= _EXACT_SUBSETS.get(self.model, _EXACT_SUBSETS_OTHERWISE)
        if self.search == "exact" or (self.search == "auto" and is_small):
            return Recipe(ExhaustiveSelector, model, **options, max_time=None)
        return Recipe(FeasibleSolutionSelector, model, **options, random_state=0)
