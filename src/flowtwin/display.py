"""How a result shows itself in a notebook: its tables, and the notes that must be read with them."""

from collections.abc import Iterable
from html import escape

import pandas as pd


def shown(*tables: pd.DataFrame, title: str = "", notes: Iterable[str] = ()) -> str:
    parts = [f"<p><b>{escape(title)}</b></p>"] if title else []
    parts += [table.to_html(index=False, na_rep="", float_format=_figure) for table in tables]
    items = "".join(f"<li>{escape(note)}</li>" for note in notes)
    # The classes keep Jupyter from reading the text between two dollar signs as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}{f"<ul>{items}</ul>" if items else ""}</div>'


def _figure(value: float) -> str:
    return f"{value:,.1f}" if abs(value) >= 10 else f"{value:.3g}"
