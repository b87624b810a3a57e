"""For tests that meet a fault in an older scikit-learn."""

import sklearn
from sklearn.utils.fixes import parse_version

IS_OLD_SKLEARN = parse_version(sklearn.__version__) < parse_version("1.9")
WEIGHT_CHECKS = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]


def broken_binary_checks():
    reason = "The check makes y binary in a different way for each fit."
    return dict.fromkeys(WEIGHT_CHECKS, reason) if IS_OLD_SKLEARN else {}
