"""Draw the README's picture: python examples/subsets_picture.py docs/images/subsets.png"""

import sys

import matplotlib.pyplot as plt
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LinearRegression

from sklearn_fsa import ExhaustiveSelector
from sklearn_fsa.plotting import ScoreBySizeDisplay, SubsetsDisplay

X, y = load_diabetes(return_X_y=True, as_frame=True)
X.columns = [
    *["age", "sex", "body mass index", "blood pressure", "total cholesterol", "LDL", "HDL"],
    *["cholesterol / HDL", "triglycerides", "blood sugar"],
]
selector = ExhaustiveSelector(LinearRegression(), scoring="bic", per_size=True).fit(X, y)

figure, (left, right) = plt.subplots(
    1, 2, figsize=(9, 3), width_ratios=[3, 2], layout="constrained"
)
SubsetsDisplay.from_estimator(selector, n_best=7, ax=left)
ScoreBySizeDisplay.from_estimator(selector, ax=right)
left.set_title("The best subsets of the diabetes data", loc="left", fontsize="medium")
right.set_ylim(selector.best_score_ - 6, selector.best_score_ + 110)
print(selector.best_features_)
if len(sys.argv) > 1:
    figure.savefig(sys.argv[1], dpi=110)
