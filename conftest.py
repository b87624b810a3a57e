import hashlib
import os
from pathlib import Path

# Numba does not notice an edit to a callee in another file, so its cache is keyed by the source.
_root = Path(__file__).parent
_sources = [path.read_bytes() for path in sorted(_root.glob("sklearn_fsa/**/*.py"))]
_digest = hashlib.sha256(
    b"".join(text for text in _sources if b"_runtime.jit" in text or b"import numba" in text)
)
os.environ["NUMBA_CACHE_DIR"] = str(_root / ".numba_cache" / _digest.hexdigest()[:16])
