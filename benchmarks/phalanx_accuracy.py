"""How well phalanxes rank the active compounds of PubChem assay AID348, against one forest.

    python benchmarks/phalanx_accuracy.py split       # Train on bn_train, test on bn_test.
    python benchmarks/phalanx_accuracy.py cv          # Five folds of both files joined.

The two files are read from the folder named by SKLEARN_FSA_DATA.
"""

import argparse
import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from sklearn_fsa import PhalanxEnsembleClassifier
from sklearn_fsa.metrics import average_hit_rate

EPX_ON_SPLIT = 0.257


def models(seed):
    return {
        "phalanxes": PhalanxEnsembleClassifier(random_state=seed),
        "one forest": RandomForestClassifier(500, random_state=seed),
    }


def on_split(model, train, test, seed):
    model.fit(train.drop(columns="y"), train["y"])
    return average_hit_rate(test["y"], model.predict_proba(test.drop(columns="y"))[:, 1])


def cross_validated(model, train, test, seed):
    """The phalanxes are formed afresh in each fold, and the folds' predictions ranked together."""
    X = pd.concat([train, test], ignore_index=True)
    y, folds = X.pop("y"), StratifiedKFold(5, shuffle=True, random_state=seed)
    return average_hit_rate(
        y, cross_val_predict(model, X, y, cv=folds, method="predict_proba")[:, 1]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("study", choices=["split", "cv"])
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    arguments = parser.parse_args()
    if "SKLEARN_FSA_DATA" not in os.environ:
        sys.exit("Set SKLEARN_FSA_DATA to the folder that holds bn_train.csv and bn_test.csv.")
    folder = Path(os.environ["SKLEARN_FSA_DATA"])
    tables = [pd.read_csv(folder / f"bn_{part}.csv") for part in ("train", "test")]
    study = on_split if arguments.study == "split" else cross_validated
    scores = pd.DataFrame(
        [
            {name: study(model, *tables, seed) for name, model in models(seed).items()}
            for seed in arguments.seeds
        ],
        index=pd.Index(arguments.seeds, name="seed"),
    )
    print("Average hit rate\n", pd.concat([scores, scores.agg(["mean", "sem"])]).round(4), sep="")
    if arguments.study == "split":
        lead = (scores["phalanxes"].mean() - EPX_ON_SPLIT) / scores["phalanxes"].sem()
        side = "above" if lead >= 0 else "below"
        print(f"The mean is {np.abs(lead):.2f} standard errors {side} EPX's {EPX_ON_SPLIT}.")


if __name__ == "__main__":
    main()
