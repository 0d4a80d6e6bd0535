"""The `gradcheck` command."""

import click

lazy from nncore.gradcheck import TOLERANCE, gradient_errors, standard_cases


@click.command()
def gradcheck() -> None:
    """Check backpropagation against finite differences."""
    errors = {
        name: max(gradient_errors(recipe, layout).values()) for name, recipe, layout in standard_cases()
    }
    for name, error in errors.items():
        click.echo(f"{name:<24}{error:8.1e}  {'ok' if error < TOLERANCE else 'WRONG'}")
    if not all(error < TOLERANCE for error in errors.values()):
        raise click.ClickException(f"Some relative errors are above {TOLERANCE:g}.")
    click.echo(f"Every relative error is below {TOLERANCE:g}.")


COMMANDS = (gradcheck,)
