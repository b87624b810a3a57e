"""The state of an exact search, as a JSON file. `docs/long-searches.md` describes the format."""

import hashlib
import json
import os
import time
import uuid
from dataclasses import astuple
from pathlib import Path
from typing import Any

import numpy as np

from ..._data.subsets import Box, pack, unpack
from ..._engines.base import Engine
from ..._engines.brancher import Node
from ..._objectives.base import SCORES
from ..result import Failures
from .fingerprint import Fingerprint
from .top_list import TopList

FORMAT = "sklearn_fsa checkpoint"
VERSION = 1
_INTERVAL = 2.0
_N_CHECKED = 3
"""The stored subsets that are scored again."""
_SAME_SCORE = 1e-6
"""Scores that agree to this share are the same, to the accuracy of an estimator's own solver."""


class OtherSearchError(ValueError):
    """A sound checkpoint has the `digest` of another search."""

    digest: str


class Checkpoint:
    """The file of one search."""

    def __init__(self, path: str | os.PathLike[str], fingerprint: Fingerprint) -> None:
        self.path, self.fingerprint = Path(path).expanduser(), fingerprint
        self._saved_at = time.monotonic()

    def exists(self) -> bool:
        """Whether there is something to resume."""
        return self.path.exists()

    def is_due(self) -> bool:
        """Whether it is time to save again."""
        return time.monotonic() > self._saved_at + _INTERVAL

    def save(self, top: TopList, pending: list[Node]) -> None:
        """Replace the file."""
        state = {
            "subsets": unpack(top.members),
            "scores": {name: top.scores[name].tolist() for name in SCORES.names or ()},
            "pending": [[list(box.forced), box.free.tolist()] for box, _ in pending],
            "lower_bounds": [float(node.lower_bound) for node in pending],
            "failures": astuple(top.failures),
            "allows_redundant": top.allows_redundant,
            "saw_redundant": top.saw_redundant,
        }
        header = {"format": FORMAT, "version": VERSION, "fingerprint": self.fingerprint.digest}
        try:
            self._write(json.dumps(header | {"checksum": _checksum(state), "state": state}))
        except OSError as error:  # It would name the draft, which the user has never heard of.
            reason = f"Cannot write the checkpoint. Check its folder. {error.strerror}"
            raise OSError(error.errno, reason, str(self.path)) from None
        self._saved_at = time.monotonic()

    def set_aside(self) -> str:
        """Move the file out of the way, and return its new name."""
        name = f"{self.path.name}.{uuid.uuid4().hex[:8]}.old"
        return self.path.rename(self.path.with_name(name)).name

    def _write(self, text: str) -> None:
        """A reader sees the old file or the new one, whenever this process dies."""
        draft = self.path.with_name(f"{self.path.name}.{uuid.uuid4().hex}.part")
        try:
            with draft.open("w", encoding="utf-8") as file:
                file.write(text)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(self.path)
        finally:
            draft.unlink(missing_ok=True)

    def load(self, top: TopList, engine: Engine) -> list[Node] | None:
        """Fill `top`, and return the nodes that are still to be searched.

        None means that the stored work does not hold for this release, and must be done again.
        """
        state = self._read()
        members, scores = pack(state["subsets"]), np.zeros(len(state["subsets"]), SCORES)
        for name, values in state["scores"].items():
            scores[name] = values
        is_first_release = "failures" not in state
        if is_first_release and engine.problem.test_designs:
            return None  # It predicted a level that a fold lacks as the first level.
        if self.fingerprint.names_code or is_first_release:
            if not _are_reproduced(members, scores["loss"], engine):
                if self.fingerprint.names_code:
                    raise self._refusal("belongs to another search: a function has changed")
                return None
            if (
                is_first_release
                and state["saw_redundant"]
                and not engine.problem.model.depends_on_span
            ):
                return None  # It left out subsets whose models are not redundant.
        top.allows_redundant, top.saw_redundant = state["allows_redundant"], state["saw_redundant"]
        n_failed, n_unconverged, *examples = state.get("failures", (0, 0))
        subsets = (None if each is None else tuple(each) for each in examples)
        top.failures = Failures(n_failed, n_unconverged, *subsets)
        top.offer(members, scores)
        boxes = [Box(tuple(forced), np.array(free, np.int32)) for forced, free in state["pending"]]
        return list(map(Node, boxes, state.get("lower_bounds", [-np.inf] * len(boxes))))

    def _read(self) -> Any:
        if self.path.is_dir():
            raise ValueError(f"The checkpoint {str(self.path)!r} is a folder. Name a file in it.")
        try:
            stored = json.loads(self.path.read_bytes())
        except ValueError:
            stored = None
        if not isinstance(stored, dict) or stored.get("format") != FORMAT:
            raise self._refusal("is damaged, or is not a checkpoint")
        if stored.get("version") != VERSION:
            raise self._refusal(
                f"has format version {stored.get('version')}, and this release reads {VERSION}"
            )
        if stored.get("checksum") != _checksum(stored.get("state")):
            raise self._refusal("is damaged")
        if stored.get("fingerprint") != self.fingerprint.digest:
            reason = "belongs to another search: the data or the parameters differ"
            error = OtherSearchError(*self._refusal(reason).args)
            error.digest = stored.get("fingerprint", "")
            raise error
        return stored["state"]

    def _refusal(self, reason: str) -> ValueError:
        return ValueError(
            f"The checkpoint {str(self.path)!r} {reason}. It was left as it is. Choose another "
            "path, or delete it to start again."
        )


def _are_reproduced(members: np.ndarray, losses: np.ndarray, engine: Engine) -> bool:
    """Whether a few stored subsets score as they did, within the noise of an unseeded estimator."""
    if not len(losses):
        return True
    some = np.unique(np.linspace(0, len(losses) - 1, _N_CHECKED).astype(int))
    stored, again = losses[some], engine.evaluate(members[some])["loss"]
    slack = _SAME_SCORE * np.abs(stored) + engine.tolerance(stored)
    if (np.abs(again - stored) <= slack).all():
        return True
    repeats = np.array([again, *(engine.evaluate(members[some])["loss"] for _ in range(2))])
    return bool((np.abs(again - stored) <= slack + 10 * np.ptp(repeats, axis=0).max()).all())


def _checksum(state: object) -> str:
    return hashlib.sha256(json.dumps(state).encode()).hexdigest()
