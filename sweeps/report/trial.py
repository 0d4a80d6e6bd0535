"""One trial in the terminal."""

from collections.abc import Iterator

from rich.console import RenderableType
from rich.text import Text

from sweeps.config.presets import is_active
from sweeps.diagnosis.verdict import Diagnosis
from sweeps.evaluate.comparison import compare
from sweeps.formatting import format_network, format_number, format_param, pluralize, printable
from sweeps.report.console import console, grid, labelled, print_title, sparkline
from sweeps.report.summary import study_metric
from sweeps.report.terminal import comparison_sentence, describe_verdict
from sweeps.store.record import Record, Trial

ORIGINS = {
    "sampled": "the sampler",
    "portfolio": "the preset's portfolio",
    "inherited": "an earlier study",
    "longer": "trial {parent}, with more epochs",
    "enqueued": "you",
}


def print_trial(record: Record, trial: Trial, rival: Trial | None = None) -> None:
    """It is compared with `rival`, and with the best trial."""
    out, metric = console(), study_metric(record.setup)
    shape = format_network(trial.recipe.hidden, trial.recipe.activation)
    print_title(out, record.setup.name, f"trial {trial.number}, {shape}, {trial.state}")
    if trial.dev_scores:
        table = grid(
            "fold",
            *(f"{kind} {printable(metric.score_name or metric.label)}" for kind in ("train", "dev")),
            right=(0, 1, 2),
        )
        for fold, errors in enumerate(zip(trial.train_scores, trial.dev_scores, strict=True)):
            table.add_row(str(fold), *(format_number(metric.shown(error)) for error in errors))
        means = (format_number(metric.shown(error)) for error in (trial.train_error, trial.dev_error))
        table.add_row("mean", *means, style="bold")
        out.print(table, "")
    out.print(labelled(_rows(record, trial, rival)))


def _rows(record: Record, trial: Trial, rival: Trial | None) -> Iterator[tuple[str, RenderableType]]:
    setup, result, metric = record.setup, record.current_result, study_metric(record.setup)
    settings = {key: value for key, value in trial.settings().items() if is_active(key, trial.values)}
    yield "Recipe", ", ".join(f"{key}={format_param(value, 3)}" for key, value in settings.items())
    origin = ORIGINS[trial.origin].format(parent=trial.parent)
    yield "From", f"{origin}; it took {format_number(trial.seconds, 2, pad=False)} s of one core"
    if curves := trial.curves:
        lines = sparkline([metric.shown(each) for each in (*curves.train[1:], *curves.dev[1:])])
        half = len(lines) // 2
        yield (
            "Curves",
            Text.assemble(
                "train ",
                (lines[:half], "cyan"),
                "  dev ",
                (lines[half:], "cyan"),
                f"  over {pluralize(curves.epochs[-1], 'epoch')}",
            ),
        )
    yield "Verdict", describe_verdict(Diagnosis(record).verdict(trial))
    if trial.state != "complete":
        return
    yield "Rank", f"{1 + record.ranking.index(trial)} of {pluralize(len(record.ranking), 'complete trial')}"
    rivals = {each.number: each for each in (rival, record.best) if each and each.state == "complete"}
    for other in (each for number, each in rivals.items() if number != trial.number):
        yield "", comparison_sentence(trial.number, other.number, compare(trial, other, setup), metric)
    if result:
        name, total = printable(f"{setup.name}@{result.version}"), sum(result.members.values()) or 1
        factor = result.members.get(trial.number)
        yield (
            "Model",
            f"it is not in {name}" if factor is None else f"it makes up {factor / total:.0%} of {name}",
        )
