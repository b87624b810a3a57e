"""Refuse text columns that were not meant as categories."""

import re

import pandas as pd

_NUMBER = re.compile(
    r"[(<>]?[-+\u2212]?\s*[$€£¥]?\s*[-+\u2212]?[.,]?\d[\d\s.,'\u2019_]*([eE][-+]?\d+)?\s*[%$€£¥]?[-)]?"
)
_BAND = re.compile(
    r"[<>\u2264\u2265]=?\s*[$€£¥]?\s*-?[.,]?\d.*|[$€£¥]?\d[\d.,]*\s*(\+|[-\u2013]\s*[$€£¥]?\d.*)"
)
_MOST_COUNTS = 10
"""So many whole numbers may stand beside bands, as in 0, 1, 2 and 3+."""
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(\d{{1,4}}([-/.])\d{{1,2}}\2\d{{1,4}}|\d{{1,2}}[- ]{_MONTH}[- ]\d{{2,4}}"
    rf"|{_MONTH} \d{{1,2}}, \d{{4}})"
    r"([ T]\d{1,2}:\d\d.*)?",
    re.IGNORECASE,
)
_PLACEHOLDER = re.compile(r"\W*|#?n[./]?a\.?|nan|null|none|missing|unknown", re.IGNORECASE)
_AS_CATEGORY = "If its values really are categories, give it the dtype 'category'."


class NumbersAsTextError(ValueError):
    """Even an estimator that takes any text would read such a column as levels."""


def check_text_column(name: str, counts: pd.Series) -> None:
    """Raise if the values, given with their `counts`, are dates, numbers or identifiers."""
    texts = [(str(value).strip(), count) for value, count in counts.items()]
    filled = [(text, count) for text, count in texts if not _PLACEHOLDER.fullmatch(text)]

    def mostly(pattern: re.Pattern[str]) -> bool:
        matched = sum(count for text, count in filled if pattern.fullmatch(text))
        return 2 * matched > sum(count for _, count in filled)

    if mostly(_DATE):
        raise ValueError(
            f"Column {name!r} holds dates, such as {filled[0][0]!r}. Derive numbers or categories "
            f"from it, such as the year or the weekday, or drop it. {_AS_CATEGORY}"
        )
    if mostly(_NUMBER) and not _are_bands([text for text, _ in filled]):
        odd = [text for text, _ in texts if not re.fullmatch(r"-?\d*\.?\d+", text)]
        raise NumbersAsTextError(
            f"Column {name!r} holds numbers as text, such as {(odd or texts[0])[0]!r}. Convert it "
            "with pandas.to_numeric, or read it with the decimal=, thousands= or na_values= of "
            f"pandas.read_csv. {_AS_CATEGORY}"
        )
    if len(counts) > max(5, 0.8 * counts.sum()):
        raise ValueError(
            f"Column {name!r} has {len(counts)} distinct values in {counts.sum()} rows, like an "
            f"identifier or free text. Drop it, or make it the index. {_AS_CATEGORY}"
        )


def _are_bands(texts: list[str]) -> bool:
    """Measurements with a limit of detection, such as <0.5 beside 0.7 and 1.3, are not."""
    bands = [text for text in texts if _BAND.fullmatch(text)]
    others = [text for text in texts if _NUMBER.fullmatch(text) and not _BAND.fullmatch(text)]
    are_counts = all(re.fullmatch(r"-?\d+-?", text) for text in others)
    return bool(bands) and are_counts and len(others) <= _MOST_COUNTS
