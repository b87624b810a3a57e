"""Find a three-way interaction among 150 columns, without trying all 551,300."""

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import train_test_split

from sklearn_fsa import FeasibleSolutionSelector

# Simulated: the trait rises when three genes are active together.
rng = np.random.default_rng(0)
X = pd.DataFrame(rng.uniform(size=(1000, 150))).add_prefix("gene")
X["age"] = rng.uniform(20, 80, len(X))
y = 20 * X["gene4"] * X["gene57"] * X["gene120"] + X["age"] / 20 + rng.normal(size=len(X))
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)

selector = FeasibleSolutionSelector(
    LinearRegression(),
    interactions=True,
    n_features_to_select=3,
    scoring="bic",  # Unlike the default p-value, it lets the lower terms lead the way.
    fixed_features=["age"],
    n_starts=20,
    random_state=0,
)
# `times` counts the starts that reached each solution.
print(selector.fit(X_train, y_train).summary())

main_effects = LinearRegression().fit(X_train, y_train)
print(
    f"\nHeld-out R2: {selector.score(X_test, y_test):.3f}, against "
    f"{main_effects.score(X_test, y_test):.3f} for every column without products."
)
