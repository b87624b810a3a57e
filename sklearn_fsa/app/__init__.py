"""A web app that runs on this computer. Start it with ``python -m sklearn_fsa.app``.

The functions here read a table as the app does. The scripts that it writes call them.
"""

from ._examples import read_example
from ._table import read_table

__all__ = ["read_example", "read_table"]
