"""Which parameters of which libraries' estimators refer to columns."""

from . import rules
from .rules import Rule, each_column, refused

_EARLIER_MODEL = refused("it continues a model of all the columns")
_FILE = refused("its file numbers all the columns")
_WEIGHTS = each_column(1.0, dummies=True)

_ANY_LIBRARY = {
    **dict.fromkeys(("categorical_features", "categorical_feature", "cat_features"), rules.MEMBERS),
    **dict.fromkeys(("monotonic_cst", "monotone_constraints"), rules.DIRECTIONS),
    **dict.fromkeys(("interaction_cst", "interaction_constraints"), rules.GROUPS),
    "feature_weights": _WEIGHTS,
}
_BY_ANCESTOR: dict[str, dict[str, Rule]] = {
    "LGBMModel": {
        **dict.fromkeys(("cat_feature", "cat_column", "categorical_column"), rules.MEMBERS),
        **dict.fromkeys(("mc", "monotone_constraint"), rules.DIRECTIONS),
        **dict.fromkeys(("feature_contri", "feature_contrib", "feature_penalty"), _WEIGHTS),
        **dict.fromkeys(("fc", "fp"), _WEIGHTS),
        "cegb_penalty_feature_lazy": each_column(0.0, dummies=True),
        "cegb_penalty_feature_coupled": each_column(0.0, dummies=True),
        "max_bin_by_feature": each_column(2),
        "feature_name": rules.FEATURE_NAMES,
        **dict.fromkeys(("forcedsplits_filename", "forced_splits_filename", "fs"), _FILE),
        **dict.fromkeys(("forced_splits_file", "forced_splits", "forcedbins_filename"), _FILE),
        "init_model": _EARLIER_MODEL,
    },
    "XGBModel": {
        "monotone_constraints": rules.XGBOOST_DIRECTIONS,
        "interaction_constraints": rules.XGBOOST_GROUPS,
        "feature_types": each_column("q"),
        "xgb_model": _EARLIER_MODEL,
    },
    "ColumnTransformer": {"transformers": rules.TRANSFORMERS},
    "_BaseEncoder": {"categories": each_column(), "drop": each_column()},
    "KBinsDiscretizer": {"n_bins": each_column()},
    "SplineTransformer": {"knots": rules.LAST_AXIS},
    "IterativeImputer": {"min_value": rules.LAST_AXIS, "max_value": rules.LAST_AXIS},
    "CategoricalNB": {"min_categories": each_column(2)},
    "NeighborsBase": {"metric_params": rules.METRIC_PARAMS},
    "Kernel": {"length_scale": rules.LAST_AXIS},
    "_BaseKMeans": {"init": rules.LAST_AXIS},
    "BaseMixture": {
        **dict.fromkeys(("means_init", "mean_prior"), rules.LAST_AXIS),
        "precisions_init": refused("it is the inverse of the covariance of all the columns"),
    },
    "BaseSGD": {"coef_init": rules.LAST_AXIS},
    "LinearModel": dict.fromkeys(("precompute", "Xy"), refused("it is made of all the columns")),
    "ColumnSelector": dict.fromkeys(
        ("fixed_features", "feature_groups", "interaction_with", "initial_features", "scope"),
        refused("a selector inside a selector is offered other columns each time"),
    ),
}
"""By the name of a class, so that no library need be installed and subclasses are covered."""

VALIDATION_SETS = ("X_val", "eval_X", "eval_set")
"""The arguments of `fit` that hold other rows of X."""


def rules_for(part: object) -> dict[str, Rule]:
    """The rule for each parameter of this estimator, or of its `fit`, that may refer to columns."""
    found = dict(_ANY_LIBRARY)
    for ancestor in reversed(type(part).__mro__):
        found |= _BY_ANCESTOR.get(ancestor.__name__, {})
    return found
