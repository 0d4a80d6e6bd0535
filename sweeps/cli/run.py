"""The `run` command."""

from pathlib import Path
from typing import Any

import click

from sweeps.cli import common
from sweeps.formatting import format_command

INTERRUPTED = 130


@click.command()
@click.argument("source")
@common.reading_options
@click.option("--name", help="The study's name.  [default: the file's]")
@click.option("--trials", type=int, help="The study's total of trials.  [default: 30]")
@click.option("--time", metavar="TIME", help="This call's wall time, such as 60s, 10m or 2h.")
@click.option("--workers", type=int, help="Worker processes.  [default: all cores]")
@click.option("--seed", type=int, help="Seeds the splits, the search and the weights.")
@click.option("--folds", type=int, help="Folds of cross-validation; 1 is a single dev split.")
@click.option("--repeats", type=int, help="Repeat the cross-validation on other folds.")
@click.option("--metric", help="What ranks the trials.  [default: log_loss or rmse]")
@click.option("--test-fraction", type=float, help="The share of rows to keep for the test.  [default: 0.2]")
@click.option("--test", metavar="FILE", help="Test rows from a file of their own.")
@click.option("--preset", type=click.Choice(["tuned", "plain"]), help="What is searched.  [default: tuned]")
@click.option("--ensemble/--single", default=None, help="Combine trials, or ship the best recipe alone.")
@click.option("--from", "from_study", metavar="OLD", help="Try this study's best recipes first.")
@click.option("--model-disk-gb", type=float, help="The most disk for the study's models.  [default: 2]")
@common.storage
@click.option("--tracking-uri", metavar="URL", help="An MLflow server to log to, in place of mlruns/.")
@click.option("--scheduler", metavar="ADDRESS", help="A Dask scheduler, as tcp://HOST:PORT.")
@common.as_json
def run(source: str, as_json: bool, **options: Any) -> None:
    """Run, resume or extend a study.

    SOURCE is a study file, a table, builtin:NAME or the name of a study.
    """
    services = {key: options.pop(key) for key in ("from_study", "storage", "tracking_uri", "scheduler")}
    progress = None
    try:
        from sweeps.report.progress import Progress
        from sweeps.study import Request, run_study

        progress = Progress(shown=True)
        folder, record = run_study(Request(source, options, Path.cwd(), common.STARTED, **services), progress)
    except KeyboardInterrupt:
        name = progress and progress.resumable
        shortcut = f", or: {format_command('run', name)}" if name else "."
        click.echo(
            f"\nStopped. Finished trials are saved. To resume, run the same command again{shortcut}", err=True
        )
        raise SystemExit(INTERRUPTED) from None
    common.print_record(record, as_json)
    if not record.best:
        report = folder.report.relative_to(folder.root)
        raise click.ClickException(f"No trial was completed, so there is no model. See {report}.")


COMMANDS = (run,)
