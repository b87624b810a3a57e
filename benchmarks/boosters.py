"""Selection around boosters and forests on real tables, judged by rows that no selector saw.

    python -m benchmarks.boosters                          # LightGBM on every table
    python -m benchmarks.boosters ames cells --model xgboost --splits 0

Each table is used as it is, and again with a shuffled copy of every column. A quarter of its rows
is held out. Every method's columns go to the same model, which is scored there by R2 or AUC.
"""

import argparse
import time
import warnings
from itertools import product

import numpy as np
import pandas as pd
from sklearn import ensemble
from sklearn.base import clone
from sklearn.feature_selection import RFE, RFECV
from sklearn.metrics import get_scorer
from sklearn.model_selection import train_test_split

from sklearn_fsa import FeasibleSolutionSelector

from .real_tables import TABLES, load

MODELS = ("lightgbm", "xgboost", "histogram", "forest")
METHODS = ("all", "RFECV", "guided", "RFE to 10", "guided to 10")
SCORINGS = {"binary": "roc_auc", "multiclass": "roc_auc_ovr"}


def make_model(name, kind):
    """With default settings, but for the importance that RFE reads: total gain is its best."""
    task = "Classifier" if kind in SCORINGS else "Regressor"
    if name == "lightgbm":
        import lightgbm

        settings = {"importance_type": "gain", "verbose": -1}
        return getattr(lightgbm, f"LGBM{task}")(n_jobs=1, random_state=0, **settings)
    if name == "xgboost":
        import xgboost

        settings = {"importance_type": "total_gain", "enable_categorical": True}
        return getattr(xgboost, f"XGB{task}")(n_jobs=1, random_state=0, **settings)
    prefix = "HistGradientBoosting" if name == "histogram" else "RandomForest"
    return getattr(ensemble, prefix + task)(random_state=0)


def as_numbers(X):
    """Categories as their codes, for RFE and forests, which take no others."""
    return X.apply(lambda each: each.cat.codes if each.dtype == "category" else each).astype(float)


def split_table(name, has_copies, split):
    (X, y), has_classes = load(name), TABLES[name].kind in SCORINGS
    y = pd.factorize(y, sort=True)[0] if has_classes else y.to_numpy()
    if has_copies:
        rng = np.random.default_rng(0)
        copies = {f"{column} copy": X[column].array[rng.permutation(len(X))] for column in X}
        X = pd.concat([X, pd.DataFrame(copies)], axis=1)
    X = X.set_axis([f"x{place}" for place in range(X.shape[1])], axis=1).copy()
    strata = y if has_classes else None
    return train_test_split(X, y, test_size=0.25, random_state=split, stratify=strata)


def select(method, model, X, y, scoring):
    """The mask of the chosen columns, and the CPU seconds of the fit that ends in their model."""
    selector = {
        "all": clone(model),
        "RFECV": RFECV(model, step=0.1, scoring=scoring),
        "guided": FeasibleSolutionSelector(model),
        "RFE to 10": RFE(model, step=0.1, n_features_to_select=10),
        "guided to 10": FeasibleSolutionSelector(model, n_features_to_select=10),
    }[method]
    given = as_numbers(X).to_numpy() if method.startswith("RFE") else X
    started = time.process_time()
    selector.fit(given, y)
    seconds = time.process_time() - started
    return getattr(selector, "support_", np.ones(X.shape[1], bool)), seconds


def measure(name, has_copies, split, model_name, methods):
    """Yield a record for each method."""
    X, X_new, y, y_new = split_table(name, has_copies, split)
    if model_name == "forest":
        X, X_new = as_numbers(X), as_numbers(X_new)
    kind = TABLES[name].kind
    model, scoring = make_model(model_name, kind), SCORINGS.get(kind, "r2")
    for method in methods:
        if model_name == "histogram" and method.startswith("RFE"):
            continue  # It has no importances for RFE to read.
        kept, seconds = select(method, model, X, y, scoring)
        score = get_scorer(scoring)(clone(model).fit(X.loc[:, kept], y), X_new.loc[:, kept], y_new)
        case = {"table": name + " + copies" * has_copies, "split": split, "method": method}
        yield case | {"score": score, "columns": int(kept.sum()), "seconds": seconds}


def report(records):
    """A row for each table, and one for all: the mean score, and geometric means of the rest."""
    means = records.pivot_table(index="table", columns="method", sort=False)
    overall = np.exp(np.log(means[["columns", "seconds"]]).mean())
    means.loc["Overall"] = pd.concat([means[["score"]].mean(), overall])
    methods = [method for method in METHODS if method in means["score"]]
    print("| Table |", " | ".join(methods), "|\n|---|" + "--:|" * len(methods))
    for table, row in means.iterrows():
        cells = (
            f"{row['score', m]:.3f}, {row['columns', m]:.0f}, {row['seconds', m]:.2f} s"
            for m in methods
        )
        print(f"| {table} |", " | ".join(cells), "|")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", nargs="*", help="by default, all with 19 columns or more")
    parser.add_argument("--model", choices=MODELS, default=MODELS[0])
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--splits", type=int, nargs="+", default=[0, 1, 2])
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    tables = options.tables or [name for name in TABLES if name != "visits"]
    cases = product(tables, [False, True], options.splits)
    records = [each for case in cases for each in measure(*case, options.model, options.methods)]
    report(pd.DataFrame(records))


if __name__ == "__main__":
    main()
