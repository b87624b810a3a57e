"""Rank a rare class that arises in three separate ways."""

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeClassifier

from sklearn_fsa import PhalanxEnsembleClassifier
from sklearn_fsa.metrics import average_hit_rate

mechanisms = [["size", "charge"], ["acidity", "polarity"], ["rings", "branches"]]
names = [name for pair in mechanisms for name in pair] + [f"noise{i}" for i in range(4)]
rng = np.random.default_rng(0)
X = pd.DataFrame(rng.uniform(size=(6000, len(names))), columns=names)
can_bind = np.any([(X[pair] > 0.85).all(axis=1) for pair in mechanisms], axis=0)
y = np.where(rng.random(len(X)) < np.where(can_bind, 0.6, 0.002), "active", "inactive")
X_train, X_test, y_train, y_test = train_test_split(
    X, y, train_size=1500, stratify=y, random_state=0
)


def on_new_rows(fitted):
    active = fitted.predict_proba(X_test)[:, fitted.classes_.tolist().index("active")]
    return average_hit_rate(y_test, active, pos_label="active")


# A small tree can learn one mechanism at most, so it gains much. A forest can learn them all.
for base in DecisionTreeClassifier(max_depth=2), RandomForestClassifier(200):
    base.set_params(random_state=0)
    ensemble = PhalanxEnsembleClassifier(base, random_state=0).fit(X_train, y_train)
    print(ensemble.summary())
    # The summary's scores guided the search, so judge the ensemble on rows that it has not seen.
    print(
        f"Average hit rate on new rows: {on_new_rows(ensemble):.3f}, against "
        f"{on_new_rows(base.fit(X_train, y_train)):.3f} for one model on every column.\n"
    )
