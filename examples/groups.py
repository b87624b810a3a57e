"""Find the minerals in a spectrum. Each is a group of columns, and no amount can be negative."""

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression

from sklearn_fsa import GroupSubsetSelector

# Simulated: a library of 25 minerals, each with two reference spectra of three peaks.
rng = np.random.default_rng(0)
wavelength = np.linspace(0, 1, 200)
X = pd.DataFrame({"baseline": wavelength})
minerals = {f"mineral{i}": [f"mineral{i} fine", f"mineral{i} coarse"] for i in range(25)}
for columns in minerals.values():
    distances = wavelength[:, None] - rng.uniform(size=3)
    for column, width in zip(columns, (0.02, 0.05), strict=True):
        X[column] = np.exp(-((distances / width) ** 2)).sum(axis=1)

present = [*minerals["mineral3"], *minerals["mineral11"], *minerals["mineral20"]]
y = X[present] @ [0.5, 0.3, 0.2, 0.4, 0.1, 0.2] - 0.3 * wavelength + rng.normal(0, 0.03, len(X))

selector = GroupSubsetSelector(
    LinearRegression(),
    n_features_to_select=(1, 4),
    scoring="bic",
    feature_groups=minerals,
    fixed_features=["baseline"],
    lower_bounds=0,  # The fixed baseline may still slope down.
)
print(selector.fit(X, y).summary())
