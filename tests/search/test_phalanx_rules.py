"""Every screening and merging rule, on scripted scores."""

import numpy as np
import pytest

from sklearn_fsa._objectives.pooled import Chance
from sklearn_fsa._search.phalanx import form_phalanxes

CHANCE = Chance(median=0.1, critical=0.3)


class Script:
    """Groups are words. `models` scores "ab", and `means` scores "a+b".

    A model that is not listed is worthless, and a mean is as good as its weaker half.
    """

    def __init__(self, models, means=None, worst=0.0):
        self.models, self.means, self.worst = models, means or {}, worst

    def alone(self, groups):
        return np.array([self.models.get(word(group), self.worst) for group in groups])

    def joined(self, pairs):
        return self.alone([sorted(first + second) for first, second in pairs])

    def averaged(self, pairs):
        return np.array([self.means.get("+".join(map(word, p)), min(self.alone(p))) for p in pairs])


def word(group):
    return "".join(chr(ord("a") + unit) for unit in group)


def run(letters, script, threshold=1.0, chance=CHANCE):
    stages = form_phalanxes(tuple(zip(range(len(letters)))), script, chance, threshold)
    return [" ".join(map(word, groups)) for groups in stages]


def test_a_walk_through_every_rule():
    models = {"a": 0.5, "b": 0.1, "c": 0.1, "d": 0.1, "e": 0.1, "f": 0.3}
    models |= {"ab": 0.7, "ad": 0.69, "ae": 0.75, "abf": 0.71}
    means = {"a+c": 0.7, "a+d": 0.69, "a+b": 0.35, "a+e": 0.6, "ab+c": 0.9, "ab+f": 0.8}
    # a and f pass alone, b and e in a model with a, and c in a mean with a. d just misses twice.
    # a+b has ratio 0.5 and a+e 0.8, so b merges first, and e then has no use. c keeps its own.
    assert run("abcdef", Script(models, means)) == ["a b c e f", "ab c e f", "ab c f"]


@pytest.mark.parametrize(
    ("models", "means", "kept"),
    [
        ({"b": 0.3}, {}, "a b"),
        ({"b": 0.2999}, {}, "a"),
        ({"ab": 0.7}, {}, "a b"),
        ({"ab": 0.6999}, {}, "a"),
        ({}, {"a+b": 0.7}, "a b"),
        ({}, {"a+b": 0.6999}, "a"),
        ({"ab": np.nan}, {"a+b": 0.7}, "a b"),
        ({"ab": np.nan}, {}, "a"),
    ],
)
def test_each_way_through_the_first_screen(models, means, kept):
    assert run("ab", Script({"a": 0.5, "b": 0.1} | models, means))[0] == kept


def test_a_partner_that_is_screened_out_still_counts():
    assert run("ab", Script({"a": 0.2, "b": 0.0, "ab": 0.25}))[0] == "a"


def test_the_second_screen_ignores_joint_models():
    script = Script({"a": 0.5, "b": 0.1, "ab": 0.7}, {"a+b": 0.5})
    assert run("ab", script, threshold=0.5) == ["a b", "a b", "a"]


def test_the_second_screen_never_leaves_nothing():
    script = Script({"a": 0.1, "b": 0.1, "ab": 0.7})
    assert run("ab", script, threshold=0.1) == ["a b", "a b", "a b"]


def test_the_first_screen_may_leave_nothing():
    assert run("ab", Script({"a": 0.2, "b": 0.2})) == ["", "", ""]


@pytest.mark.parametrize(
    ("joined", "averaged", "threshold", "merged"),
    [
        (0.6, 0.59, 1.0, "ab"),
        (0.6, 0.6, 1.0, "a b"),
        (0.6, 0.6 - 1e-13, 1.0, "a b"),
        (0.6, 0.59, 0.9, "a b"),
        (0.6, 0.61, 1.1, "ab"),
        (0.0, 0.0, 1.0, "a b"),
        (0.0, 0.0, 1.01, "ab"),
        (0.0, 0.1, 100.0, "a b"),
        (np.nan, 0.1, 100.0, "a b"),
        (0.1, -0.1, 1.0, "ab"),
        (-0.1, 0.1, 1.0, "a b"),
    ],
)
def test_the_ratio_must_be_below_the_threshold(joined, averaged, threshold, merged):
    script = Script({"a": 0.5, "b": 0.5, "ab": joined}, {"a+b": averaged})
    assert run("ab", script, threshold)[1] == merged


def test_merging_goes_on_and_ties_go_to_earlier_columns():
    models = dict.fromkeys("abcd", 0.5) | {"ab": 0.6, "bc": 0.6 + 1e-13}
    assert run("abcd", Script(models))[1] == "ab c d"
    assert run("abcd", Script(models | {"cd": 0.55, "abcd": 0.9}))[1] == "abcd"


def test_every_rule_turns_round_where_lower_is_better():
    """The scores are ranks of the last hit, and the gains their negatives."""
    ranks = {"a": 50, "b": 95, "c": 95, "d": 80, "ab": 30, "ac": 31, "ad": 45}
    gains = {name: -rank for name, rank in ranks.items()}
    script, chance = Script(gains, {"a+b": -60, "a+d": -50}, worst=-100), Chance(-100, -80)
    assert run("abcd", script, 1.0, chance) == ["a b d", "ab d", "ab d"]
    assert run("abcd", script, 0.51, chance)[1] == "ab d"
    assert run("abcd", script, 0.5, chance) == ["a b d", "a b d", "a d"]
