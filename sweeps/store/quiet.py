"""Optuna announces every study that it creates. A caller's own logging settings are put back afterwards."""

from collections.abc import Iterator
from contextlib import contextmanager

from optuna import logging


@contextmanager
def quiet_optuna() -> Iterator[None]:
    verbosity = logging.get_verbosity()
    logging.set_verbosity(logging.ERROR)
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
