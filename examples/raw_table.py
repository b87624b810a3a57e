"""From a raw table with text and missing values to a tuned selection and an honest score.

python examples/raw_table.py                        # A simulated table.
python examples/raw_table.py ames.csv Sale_Price    # Your own, and its target.
"""

import sys

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_fsa import FeasibleSolutionSelector


def simulate_customers(n_rows=1500):
    """Stand in for pandas.read_csv. Contract, tenure, fee and complaints decide who leaves."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "customer": [f"C{number:05}" for number in range(n_rows)],
            "contract": rng.choice(["monthly", "one year", "two years"], n_rows),
            "region": rng.choice(["north", "south", "east", "west"], n_rows),
            "payment": rng.choice(["card", "transfer", "cheque"], n_rows),
            "tenure": rng.integers(1, 72, n_rows),
            "fee": rng.normal(60, 20, n_rows).round(2),
            "complaints": rng.poisson(1, n_rows),
            **{f"usage {month}": rng.gamma(2, 10, n_rows) for month in range(1, 9)},
        }
    )
    risk = table.eval("0.03 * fee - 0.04 * tenure + 0.6 * complaints - 2.5")
    risk += 1.5 * (table["contract"] == "monthly")
    table["left"] = np.where(risk + rng.logistic(size=n_rows) > 0, "yes", "no")
    for column in "contract", "fee", "usage 1":
        table[column] = table[column].mask(rng.random(n_rows) < 0.08)
    return table


if len(sys.argv) > 1:
    path, target = sys.argv[1:]
    table = pd.read_csv(path).dropna(subset=target)
else:
    table, target = simulate_customers().set_index("customer"), "left"  # An ID is not a feature.
X, y = table.drop(columns=target), table[target]

if pd.api.types.is_numeric_dtype(y) and y.nunique() > 2:
    model, scoring, classes = LinearRegression(), "r2", None
else:
    model = make_pipeline(StandardScaler(), LogisticRegression())
    scoring, classes = "roc_auc" if y.nunique() == 2 else "roc_auc_ovr", y
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=classes, random_state=0)

# Text stays text and gaps stay gaps: the selector keeps or drops each column whole.
select = FeasibleSolutionSelector(
    model, scoring=scoring, missing="indicator", n_starts=3, random_state=0
)

# Each fold of the grid selects afresh, so its test rows take no part in that.
search = GridSearchCV(select, {"n_features_to_select": [2, 4, 6]}, scoring=scoring, cv=3)
selector = search.fit(X_train, y_train).best_estimator_

print(selector.summary())
print(f"\nBest settings: {search.best_params_}")
print(f"{scoring} that chose the columns:  {selector.best_score_:.3f}")
print(f"{scoring} that chose the settings: {search.best_score_:.3f}")
print(f"{scoring} on untouched rows:       {search.score(X_test, y_test):.3f} (report this one)")
