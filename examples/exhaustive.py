"""Prove the best logistic model of each size, and choose among them on the training rows alone."""

from sklearn.datasets import load_breast_cancer
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

from sklearn_fsa import ExhaustiveSelector, unpenalised_logistic

X, y = load_breast_cancer(return_X_y=True, as_frame=True)
X = X.filter(like="mean")
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)

# A criterion needs an unpenalised fit.
selector = ExhaustiveSelector(
    unpenalised_logistic(),
    n_features_to_select=(1, 5),
    scoring="bic",
    n_best=1,
    per_size=True,
)
print(selector.fit(X_train, y_train).summary(), end="\n\n")

# Any row of the results can become the model, without another search.
smallest = selector.with_solution(selector.results_["size"].idxmin(), X_train, y_train)
for model in selector, smallest:
    auc = roc_auc_score(y_test, model.predict_proba(X_test)[:, 1])
    print(f"Held-out ROC AUC {auc:.3f}: {', '.join(model.best_features_)}")
