"""Commands that train."""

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
@click.option("--metric", help="log_loss, error_rate, roc_auc, balanced_error, rmse or mae.")
@click.option("--test-fraction", type=float, help="The share of rows to seal for the test.  [default: 0.2]")
@click.option("--test", metavar="FILE", help="Test rows from a file of their own.")
@click.option("--preset", type=click.Choice(["tuned", "plain"]), help="What is searched.  [default: tuned]")
@click.option("--ensemble/--single", default=None, help="Combine trials, or ship the best recipe alone.")
@click.option("--from", "from_study", metavar="OLD", help="Try this study's best recipes first.")
@common.storage
@click.option("--tracking-uri", metavar="URL", help="An MLflow server to log to, in place of mlruns/.")
@click.option("--scheduler", metavar="ADDRESS", help="A Dask scheduler, as tcp://HOST:PORT.")
@common.as_json
def run(source: str, as_json: bool, **options: Any) -> None:
    """Run, resume or extend a study.

    SOURCE is a study file, a table, builtin:NAME or the name of a study.
    """
    progress = None
    try:
        from sweeps.report.progress import Progress
        from sweeps.report.summary import summary
        from sweeps.report.terminal import print_study
        from sweeps.sources import request_for
        from sweeps.study import run_study

        progress = Progress(shown=True)
        _, record = run_study(request_for(source, options, Path.cwd(), common.STARTED), progress)
    except KeyboardInterrupt:
        name = progress and progress.resumable
        shortcut = f", or: {format_command('run', name)}" if name else "."
        click.echo(
            f"\nStopped. Finished trials are saved. To resume, run the same command again{shortcut}", err=True
        )
        raise SystemExit(INTERRUPTED) from None
    if as_json:
        common.print_json(summary(record))
    else:
        print_study(record)


@click.command()
def gradcheck() -> None:
    """Check backpropagation against finite differences."""
    from nncore.gradcheck import TOLERANCE, gradient_errors, standard_cases

    errors = {
        name: max(gradient_errors(recipe, layout).values()) for name, recipe, layout in standard_cases()
    }
    for name, error in errors.items():
        click.echo(f"{name:<24}{error:8.1e}  {'ok' if error < TOLERANCE else 'WRONG'}")
    if not all(error < TOLERANCE for error in errors.values()):
        raise click.ClickException(f"Some relative errors are above {TOLERANCE:g}.")
    click.echo(f"Every relative error is below {TOLERANCE:g}.")


COMMANDS = (run, gradcheck)
