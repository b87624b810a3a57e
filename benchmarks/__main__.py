"""Time us beside each installed peer, check that the answers agree, and print the ratios."""

import argparse
import sys
import warnings

import numpy as np

from .cases import CASES
from .peers import MissingError, cpu_seconds
from .real import run_real


def verdict(case, selector, theirs):
    if not case.sign:
        return f"not compared: {selector.best_score_:.4g} and {theirs[0]:.4g}"
    ours = np.sort(case.sign * selector.results_["score"].to_numpy())
    theirs = np.sort(case.sign * theirs)
    count = min(len(ours), len(theirs)) if case.is_exact else 1
    if np.allclose(ours[:count], theirs[:count], rtol=1e-6, atol=0):
        return "same"
    if not case.is_exact and ours[0] < theirs[0]:
        return "better"
    return f"DIFFERS: {case.sign * ours[0]:.8g} against {case.sign * theirs[0]:.8g}"


def run(case, seed, with_peer):
    """Print a row for each variant, and return whether every answer was good."""
    X, y = case.data(seed)
    peer_seconds, peer, theirs = case.peer(X, y) if with_peer else (np.nan, "", None)
    answers = []
    for variant, (selector, target) in case.selectors.items():
        cpu_seconds(lambda selector=selector: selector.fit(X, y), budget=1e-9)  # The warm-up.
        seconds, _ = cpu_seconds(lambda selector=selector: selector.fit(X, y), budget=1.0)
        answers.append(verdict(case, selector, theirs) if with_peer else "")
        name, ratio = ", ".join(filter(None, [case.name, variant])), peer_seconds / seconds
        cells = (
            name,
            peer,
            f"{peer_seconds:.3g}",
            f"{seconds:.3g}",
            f"{ratio:,.1f}",
            f"{target:,}",
            answers[-1],
        )
        print("|", " | ".join(cells), "|", flush=True)
    return not any(answer.startswith("DIFFERS") for answer in answers)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "names", nargs="*", help="run only the cases that start with these, such as real/swaps"
    )
    parser.add_argument("--seed", type=int, default=100, help="seeds the synthetic inputs")
    parser.add_argument("--alone", action="store_true", help="time us without the peers")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    run_real(tuple(options.names) or "", not options.alone)
    print("| Case | Peer | Peer, s | Ours, s | Ratio | Target | Answer |")
    print("|---|---|--:|--:|--:|--:|---|")
    is_good, skipped = True, []
    for case in CASES:
        try:
            if case.name.startswith(tuple(options.names) or ""):
                is_good &= run(case, options.seed, not options.alone)
        except (MissingError, FileNotFoundError) as missing:
            skipped.append(
                f"Skipped {case.name}, which needs {getattr(missing, 'filename', missing)}"
            )
    print(*skipped, sep="\n")
    return not is_good


if __name__ == "__main__":
    sys.exit(main())
