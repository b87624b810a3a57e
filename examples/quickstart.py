"""Prove which of ten measurements best explain the progress of diabetes."""

from sklearn.datasets import load_diabetes
from sklearn.linear_model import LinearRegression

from sklearn_fsa import ExhaustiveSelector

X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
selector = ExhaustiveSelector(LinearRegression(), scoring="bic", n_best=5).fit(X, y)
print(selector.summary())
