"""The state of an exact search, as a JSON file. `docs/long-searches.md` describes the format."""

import hashlib
import json
import os
import time
from pathlib import Path
from typing import Any

import numpy as np

from ..._data.subsets import Box, pack, unpack
from ..._engines.base import SCORES
from ..ranking import Tolerance
from .top_list import TopList

FORMAT = "sklearn_fsa checkpoint"
VERSION = 1
_INTERVAL = 2.0


class Checkpoint:
    def __init__(self, path: str | os.PathLike[str], fingerprint: str) -> None:
        self.path, self.fingerprint = Path(path).expanduser(), fingerprint
        self._saved_at = time.monotonic()

    def exists(self) -> bool:
        return self.path.exists()

    def is_due(self) -> bool:
        return time.monotonic() > self._saved_at + _INTERVAL

    def save(self, top: TopList, pending: list[Box]) -> None:
        state = {
            "subsets": unpack(top.members),
            "scores": {name: top.scores[name].tolist() for name in SCORES.names or ()},
            "pending": [[list(box.forced), box.free.tolist()] for box in pending],
            "allows_redundant": top.allows_redundant,
            "saw_redundant": top.saw_redundant,
        }
        header = {"format": FORMAT, "version": VERSION, "fingerprint": self.fingerprint}
        try:
            self._write(json.dumps(header | {"checksum": _checksum(state), "state": state}))
        except OSError as error:  # It would name the draft, which the user has never heard of.
            reason = f"Cannot write the checkpoint. Check its folder. {error.strerror}"
            raise OSError(error.errno, reason, str(self.path)) from None
        self._saved_at = time.monotonic()

    def _write(self, text: str) -> None:
        """A reader sees the old file or the new one, whenever this process dies."""
        draft = self.path.with_name(f"{self.path.name}.{os.getpid()}.part")
        try:
            with draft.open("w", encoding="utf-8") as file:
                file.write(text)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(self.path)
        finally:
            draft.unlink(missing_ok=True)

    def load(self, top: TopList, tolerance: Tolerance) -> list[Box]:
        """Fill `top`, and return the boxes that are still to be searched."""
        state = self._read()
        scores = np.zeros(len(state["subsets"]), SCORES)
        for name, values in state["scores"].items():
            scores[name] = values
        top.allows_redundant, top.saw_redundant = state["allows_redundant"], state["saw_redundant"]
        top.offer(pack(state["subsets"]), scores, tolerance)
        return [Box(tuple(forced), np.array(free, np.int32)) for forced, free in state["pending"]]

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
        if stored.get("fingerprint") != self.fingerprint:
            raise self._refusal("belongs to another search: the data or the parameters differ")
        return stored["state"]

    def _refusal(self, reason: str) -> ValueError:
        return ValueError(
            f"The checkpoint {str(self.path)!r} {reason}. It was left as it is. Choose another "
            "path, or delete it to start again."
        )


def _checksum(state: Any) -> str:
    return hashlib.sha256(json.dumps(state).encode()).hexdigest()
