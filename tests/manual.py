"""Runs the Python examples of a page of the manual."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]


def run_examples(page, upto=None, **given):
    """The names that the page's first `upto` examples define."""
    names = {"__name__": "manual", **given}
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.DOTALL)
    for block in blocks[:upto]:
        exec(compile(block, page, "exec"), names)
    return names
