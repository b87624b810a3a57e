"""The exact search: boxes of subsets are enumerated, or ruled out by bounds."""
