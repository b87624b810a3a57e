"""Select terms for the mean and the spread of a response, and check its prediction intervals."""

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from sklearn_fsa import GAMLSSRegressor, StepwiseGAICSelector

# Simulated delivery times: the mean peaks at noon, and rain makes them less predictable.
rng = np.random.default_rng(0)
n_rows = 3000
X = pd.DataFrame(
    {
        "hour": rng.uniform(6, 20, n_rows),
        "distance": rng.gamma(4, 1, n_rows),
        "parcels": rng.integers(1, 10, n_rows),
        "weather": rng.choice(["dry", "rain"], n_rows),
    }
)
mean = np.exp(2.5 + 0.1 * X["distance"] + 0.5 * np.exp(-((X["hour"] - 12) ** 2) / 6))
spread = np.where(X["weather"] == "rain", 0.4, 0.15)
y = rng.gamma(spread**-2, mean * spread**2)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)

terms = "hour + distance * weather + parcels + s(hour) + s(distance)"
for title, scope in [("Terms for the mean only", terms), ("Terms for both", f"{terms} | .")]:
    selector = StepwiseGAICSelector(GAMLSSRegressor("gamma"), scope=scope, penalty="bic")
    selector.fit(X_train, y_train)
    low, high = selector.predict_quantiles(X_test, [0.05, 0.95]).T
    coverage = pd.Series((low < y_test) & (y_test < high)).groupby(X_test["weather"].to_numpy())
    print(f"{title}: {selector.formula_}")
    print(selector.path_.round(1).to_string(index=False))
    print(f"Held-out log-likelihood: {selector.log_likelihood(X_test, y_test):.1f}")
    print(f"Share within the 90% interval: {coverage.mean().round(2).to_dict()}\n")
