"""What the displays share: figures, colours and legible labels."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

MAIN, ACCENT, MUTED, FAINT = "#2b6a99", "#d9622b", "#8f9aa3", "#e4e8eb"


class Display(ABC):
    """A plot that keeps its data, its axes and its figure."""

    ax_: Any
    figure_: Any

    def plot(self, ax: Any = None) -> Self:
        """Draw the display.

        Parameters
        ----------
        ax : matplotlib axes, or one for each panel, default=None
            Where to draw. None makes a figure of a size that suits the labels.

        Returns
        -------
        self
        """
        self._draw(ax)
        return self

    @abstractmethod
    def _draw(self, ax: Any) -> None:
        """Get axes from `_axes` or `_panels`, and draw on them."""

    def _axes(self, ax: Any, width: float, height: float) -> Any:
        self.ax_ = self._panels(ax, 1, 1, width, height)[0]
        return self.ax_

    def _panels(self, ax: Any, count: int, across: int, width: float, height: float) -> np.ndarray:
        """`count` axes, each `width` by `height` inches, with at most `across` to a row."""
        if ax is None:
            across, down = min(across, count), math.ceil(count / across)
            size = (width * across, height * down)
            figure = _pyplot().figure(figsize=size, layout="constrained")
            ax = [figure.add_subplot(down, across, place + 1) for place in range(count)]
        axes = np.ravel(np.asarray(ax, dtype=object))
        if len(axes) != count:
            raise ValueError(f"This plot has {count} panel(s), but ax has {len(axes)} axes.")
        for each in axes:
            each.spines[["top", "right"]].set_visible(False)
        self.ax_, self.figure_ = axes, axes[0].figure
        return axes

    def _named_rows(self, ax: Any, names: Iterable[str], width: float) -> Any:
        """Axes with a row for each name, from the top, and `width` inches beside the names."""
        labels = [label(name, 44) for name in names]
        lines = [text.split("\n") for text in labels] or [[""]]
        longest, tallest = max(len(line) for each in lines for line in each), max(map(len, lines))
        height = 1.2 + len(lines) * (0.12 + 0.16 * tallest)
        ax = self._axes(ax, width + 0.085 * longest, height)
        ax.set_yticks(range(len(labels)), labels)
        ax.set_ylim(len(lines) - 0.5, -0.5)
        ax.tick_params(axis="y", length=0)
        return ax


def label(name: Any, width: int = 34) -> str:
    """A name as text that fits: wrapped between its words, and never read as mathematics."""
    lines = [""]
    for word in re.findall(rf"[^\s_:]{{1,{width - 1}}}[\s_:]?|[\s_:]", str(name)):
        if len(lines[-1] + word.rstrip()) > width:
            lines.append("")
        lines[-1] += word
    return "\n".join(line.strip() for line in lines).replace("$", r"\$")


def score_name(scoring: str) -> str:
    """An abbreviation in capitals, and any other name as it is."""
    is_abbreviation = scoring in ("aic", "bic", "ebic", "gaic", "rss", "press", "ahr", "ie", "rkl")
    return scoring.upper() if is_abbreviation else label(scoring)


def score_labels(scores: np.ndarray) -> list[str]:
    """The scores with enough digits to tell most of them apart."""
    scores = np.asarray(scores, dtype=float)
    size, spread = np.abs(scores).max(), np.ptp(scores)
    digits = int(np.clip(np.ceil(np.log10(size / spread)) + 2, 3, 7)) if spread else 4
    return [f"{score:#.{digits}g}".rstrip(".") for score in scores]


def use_ratio_scale(axis: Any) -> None:
    """Make an axis logarithmic, with plain numbers at its ticks."""
    from matplotlib import ticker

    getattr(axis.axes, f"set_{axis.axis_name}scale")("log")
    low, high = axis.get_view_interval()
    if high / low < 5:
        axis.set_major_locator(ticker.MaxNLocator(6, steps=[1, 2, 5, 10]))
    else:
        axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if high / low < 200 else (1,)))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_locator(ticker.NullLocator())


def fitted_attribute(estimator: Any, name: str, display: type, needs: str) -> Any:
    """The attribute that a display draws, or an error that says what the display needs."""
    if isinstance(estimator, BaseEstimator):
        check_is_fitted(estimator)
    if not hasattr(estimator, name):
        hint = " Pass that step of the pipeline." if hasattr(estimator, "steps") else ""
        raise TypeError(f"{display.__name__} needs {needs}, not {type(estimator).__name__}.{hint}")
    return getattr(estimator, name)


def _pyplot() -> Any:
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("Plots need matplotlib: pip install 'sklearn-fsa[plot]'.") from error
    return pyplot
