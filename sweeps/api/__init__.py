"""The Python interface. The command line goes through the same code."""

from sweeps.api.managing import delete, load, rename
from sweeps.api.study import Study
lazy from sweeps.api.running import run

__all__ = ["Study", "delete", "load", "rename", "run"]
