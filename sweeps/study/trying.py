"""Running one recipe of the user's as a trial."""

from dataclasses import replace

from sweeps.config.presets import is_active
from sweeps.config.space import Params, conformed, is_radial, make_recipe, parse_params, with_changes
from sweeps.errors import SweepsError, option
from sweeps.formatting import format_toml
from sweeps.report.progress import Progress
from sweeps.search.coordinator import Policy
from sweeps.store.record import Record, Trial
from sweeps.study.request import Request, plain_value
from sweeps.study.run import run_study


def try_recipe(
    request: Request, record: Record, changes: Params, number: int | None, progress: Progress
) -> tuple[Record, Trial, Trial]:
    """Runs a trial with some values changed. Returns the new record, the new trial and the one it came from.

    The seed stays too, so that the two differ by as little noise as they can.
    """
    try:
        changes = parse_params(plain_value(changes))
    except SweepsError as error:
        raise SweepsError(
            str(error)
            .replace("[space] has", "The recipe has")
            .replace("[space] sets", "The recipe sets")
            .removeprefix("[space] ")
        ) from None
    if not changes:
        raise SweepsError(f"Name a hyperparameter to change, with {option('changes')}.")
    base = _choose_base(record, changes) if number is None else record.trial(number)
    params = with_changes(base.settings(record.setup.space), changes)
    if key := _without_effect(params, changes):
        raise SweepsError(
            f"{key} = {format_toml(changes[key])} does not apply to trial {base.number}'s kind of network. "
            f"Start from another {option('trial')}, or also set its activation or embedding."
        )
    params = conformed(params)
    record = run_study(replace(request, policy=Policy(recipes=[params])), progress)[1]
    return record, next(each for each in reversed(record.trials) if each.recipe == make_recipe(params)), base


def _choose_base(record: Record, changes: Params) -> Trial:
    """The best trial on which every change has an effect, and which stays the same kind of network."""
    if not record.trials:
        raise SweepsError(f"Study {record.setup.name!r} has no trial to start from. Run it first.")
    trials = [*record.ranking, *(trial for trial in record.trials if trial.state != "complete")]

    def faults(trial: Trial) -> tuple[bool, bool]:
        params = with_changes(trial.settings(), changes)
        return bool(_without_effect(params, changes)), is_radial(params) != trial.recipe.is_radial

    return min(trials, key=faults)


def _without_effect(params: Params, changes: Params) -> str | None:
    runs_as = conformed(params)
    return next((key for key in changes if not is_active(key, params) or runs_as[key] != changes[key]), None)
