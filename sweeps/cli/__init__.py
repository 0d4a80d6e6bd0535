"""The `sweeps` command. Its modules import lazily, so that each command loads only what it uses."""

import gc
import os
import signal
import sys

import click

from sweeps.cli import (
    analysis,
    dashboard,
    diagnose,
    export,
    gradcheck,
    inspect,
    manage,
    predict,
    registry,
    report,
    run,
    show,
)
from sweeps.cli.common import Commands
from sweeps.lazy_imports import import_lazily


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="nn-sweeps")
def cli() -> None:
    """Find the best neural network for a table, with an honest error and the reason it is not better.

    \b
    sweeps run table.csv --target price --time 60s
    sweeps predict table new.csv --out predictions.csv
    """


for module in (
    run,
    show,
    predict,
    inspect,
    analysis,
    export,
    diagnose,
    report,
    dashboard,
    registry,
    manage,
    gradcheck,
):
    for each in module.COMMANDS:
        cli.add_command(each)


def main() -> None:
    for threads in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):  # the cores are for the workers
        os.environ.setdefault(threads, "1")
    import_lazily("optuna", "sklearn")
    gc.set_threshold(100_000)  # start-up makes many objects and little garbage
    for stop in (signal.SIGINT, signal.SIGTERM):  # a shell's background jobs start with SIGINT ignored
        signal.signal(stop, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):  # on Windows, a pipe has a code page that lacks most letters
        stream.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    try:
        cli()
    finally:
        gc.freeze()  # or the interpreter spends a fifth of a second collecting on its way out
