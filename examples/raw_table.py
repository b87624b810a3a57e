"""From a raw table with text and missing values to a tuned pipeline and an honest score."""

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import Pipeline, make_pipeline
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


table = simulate_customers().set_index("customer")  # An identifier is not a feature.
X, y = table.drop(columns="left"), table["left"]
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)

# Fill the gaps, but leave text as text: the selector then keeps or drops each column whole.
impute = make_column_transformer(
    (SimpleImputer(strategy="median"), make_column_selector(dtype_include="number")),
    remainder=SimpleImputer(strategy="constant", fill_value="unknown"),
    verbose_feature_names_out=False,
).set_output(transform="pandas")
model = make_pipeline(StandardScaler(), LogisticRegression())
select = FeasibleSolutionSelector(model, n_starts=3, random_state=0)

# Each fold of the grid imputes and selects afresh, so its test rows take no part in either.
search = GridSearchCV(
    Pipeline([("impute", impute), ("select", select)]),
    {"select__n_features_to_select": [2, 4, 6]},
    scoring="roc_auc",
    cv=3,
).fit(X_train, y_train)

selector = search.best_estimator_["select"]
print(selector.summary())
print(f"\nBest settings: {search.best_params_}")
print(f"ROC AUC that chose the columns:  {selector.best_score_:.3f}")
print(f"ROC AUC that chose the settings: {search.best_score_:.3f}")
print(f"ROC AUC on untouched rows:       {search.score(X_test, y_test):.3f} (report this one)")
