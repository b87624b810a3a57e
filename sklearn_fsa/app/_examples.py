"""Tables to try the app on. Both come with scikit-learn."""

from collections.abc import Mapping

import pandas as pd
from sklearn.datasets import load_breast_cancer, load_diabetes

from ._cells import Reading, Source
from ._columns import Kind
from ._table import Sheet, TypedSheet

EXAMPLES = {
    "diabetes": "Progress of diabetes (Efron et al. 2004)",
    "tumours": "Diagnosis of breast tumours (Wolberg et al. 1995)",
}


def example_source(name: str) -> Source:
    """An example as a CSV file, with its response last."""
    if name == "diabetes":
        table = load_diabetes(as_frame=True, scaled=False).frame
        serum = ["cholesterol", "LDL", "HDL", "cholesterol / HDL", "log triglycerides", "glucose"]
        table.columns = ["age", "sex", "BMI", "blood pressure", *serum, "progression"]
    elif name == "tumours":
        data = load_breast_cancer(as_frame=True)
        table = data.data.filter(regex="^mean ").assign(diagnosis=data.target_names[data.target])
    else:
        raise ValueError(f"The examples are {list(EXAMPLES)}, and not {name!r}.")
    return Source(name, table.to_csv(index=False).encode(), is_example=True)


def read_example(name: str, kinds: Mapping[str, Kind] | None = None) -> pd.DataFrame:
    """Read one of the app's examples.

    Parameters
    ----------
    name : {"diabetes", "tumours"}
        The example.
    kinds : dict or None, default=None
        As for :func:`read_table`.

    Returns
    -------
    DataFrame
    """
    return TypedSheet(Sheet(example_source(name), Reading()), kinds or {}).frame()
