"""For tests that meet a fault in an older scikit-learn."""

import sklearn
from sklearn.utils.fixes import parse_version

IS_OLD_SKLEARN = parse_version(sklearn.__version__) < parse_version("1.9")
