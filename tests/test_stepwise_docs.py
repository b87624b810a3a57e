"""The pages and the example on distributional regression and stepwise selection run."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("page", ["gamlss", "stepwise"])
def test_page_runs(page):
    text = (ROOT / "docs" / f"{page}.md").read_text(encoding="utf-8")
    blocks, names = re.findall(r"```python\n(.*?)```", text, re.DOTALL), {}
    assert blocks
    for block in blocks:
        exec(block, names)


def test_example_finds_what_was_simulated():
    selector = runpy.run_path(str(ROOT / "examples" / "stepwise.py"))["selector"]
    assert selector.terms_ == {"mu": ("hour", "distance", "s(hour)"), "sigma": ("weather",)}
