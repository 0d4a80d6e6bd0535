"""Results in the terminal."""

from collections import Counter
from collections.abc import Iterator, Sequence

from rich.table import Table
from rich.text import Text

from sweeps.diagnosis.verdict import VERDICT_COLORS, VERDICT_NAMES, Diagnosis, Label, Verdict
from sweeps.evaluate.comparison import Comparison, leaderboard_marks
from sweeps.evaluate.metrics import Metric
from sweeps.evaluate.usual_metrics import ABOUT_A_CLASS, LABELS, format_metric
from sweeps.formatting import (
    format_command,
    format_network,
    format_number,
    format_param,
    pluralize,
    printable,
    round_significant,
)
from sweeps.report.console import console, grid, labelled, print_title
from sweeps.report.summary import format_interval, headline, study_metric
from sweeps.store.record import Record, Result, Setup

LEADERBOARD_HEADERS = "trial", "train", "dev", "±", " verdict", "network", "rate", "lambda", "drop"


def print_study(record: Record, top: int = 10) -> None:
    out, setup, diagnosis = console(), record.setup, Diagnosis(record)
    print_title(out, setup.name, printable(describe_study(record)))
    if record.best:
        out.print(_leaderboard(record, diagnosis, top))
        if leaderboard_marks(record):
            out.print("= within noise of the best; ? too few folds to tell; ± std over folds", style="dim")
        out.print("", labelled(result_rows(record, diagnosis)))
    elif record.trials:
        out.print(f"No trial finished. {diagnosis.verdict(record.trials[-1]).advice}")
        return
    out.print("\nNext", style="dim")
    commands = {"predict": "NEW.csv --out predictions.csv", "explain": "", "dashboard": "", "report": ""}
    commands = (commands if record.best else {}) | {"run": "--time 60s" if record.current_result else ""}
    for verb, rest in commands.items():
        out.print(f"  {printable(format_command(verb, setup.name, rest))}", soft_wrap=True)


def print_model(record: Record) -> None:
    console().print("", labelled(_model_rows(record.setup, record.results[-1])))


def describe_verdict(verdict: Verdict) -> Text:
    return Text.assemble(verdict_text(verdict.label), ". ", " ".join([verdict.advice, *verdict.symptoms]))


def verdict_text(label: Label) -> Text:
    return Text(VERDICT_NAMES[label], VERDICT_COLORS[label])


def describe_study(record: Record) -> str:
    states, metric = (
        Counter(trial.state for trial in record.trials if trial.state != "complete"),
        study_metric(record.setup),
    )
    others = f" ({', '.join(f'{count} {state}' for state, count in states.items())})" if states else ""
    scoring = f"{metric.score_name or metric.label} over {pluralize(record.setup.folds, 'fold')}"
    return f"{pluralize(len(record.trials), 'trial')}{others}, {scoring}"


def _leaderboard(record: Record, diagnosis: Diagnosis, top: int) -> Table:
    table = grid(*LEADERBOARD_HEADERS, right=(0, 1, 2, 3))
    table.padding = (0, 0, 0, 0)
    for rank, cells in enumerate(leaderboard_cells(record, diagnosis, top)):
        table.add_row(*cells, style="" if rank else "bold")
    return table


def leaderboard_cells(record: Record, diagnosis: Diagnosis, top: int) -> Iterator[list[str | Text]]:
    marks, shown = leaderboard_marks(record), study_metric(record.setup).shown
    for trial in record.ranking[:top]:
        recipe, label = trial.recipe, diagnosis.verdict(trial).label
        settings = recipe.learning_rate, recipe.lambda_, round(recipe.dropout, 2)
        yield [
            f"{marks.get(trial.number, '')}{trial.number}",
            format_number(shown(trial.train_error)),
            format_number(shown(trial.dev_error)),
            format_number(trial.dev_spread or None, 2),
            Text(" " + VERDICT_NAMES[label].replace("high bias and ", "bias+"), VERDICT_COLORS[label]),
            format_network(recipe.hidden, recipe.activation),
            *(format_param(round_significant(each)) for each in settings),
        ]


def result_rows(record: Record, diagnosis: Diagnosis) -> Iterator[tuple[str, str | Text]]:
    best, setup = record.ranking[0], record.setup
    if result := record.current_result:
        yield from _model_rows(record.setup, result)
    else:
        model = printable(f"{setup.name}@{record.result.version}") if record.result else "the trials so far"
        yield "Model", f"the run has not ended, so `predict` uses {model}"
    searched = ", ".join(f"{key}={format_param(value)}" for key, value in setup.varied(best).items())
    yield "Best recipe", f"trial {best.number}" + (f": {searched}" if searched else "")
    yield "Verdict", diagnosis.against_guessing()
    yield (
        "",
        Text.assemble(f"Trial {best.number}: ", describe_verdict(diagnosis.verdict(best))),
    )
    for index, finding in enumerate(diagnosis.findings()):
        yield "" if index else "Findings", finding


def _model_rows(setup: Setup, result: Result) -> Iterator[tuple[str, str | Text]]:
    metric = study_metric(setup)
    word, name = metric.score_name or "error", printable(f"{setup.name}@{result.version}")
    period = ", for the period after the table" if setup.spec.data.order_by else ""
    note = f" ({format_interval(metric, result)}) of {name} on new rows{period}"
    yield f"Expected {word}", _score_text(metric.shown(result.expected_error), note)
    if result.test_error is not None:
        looks = {1: "once", 2: "twice"}.get(result.test_looks, f"{result.test_looks} times")
        note = f" on {pluralize(setup.test_rows, 'held-out row')}"
        if result.final_networks and not setup.has_test_table:
            note += ", before the model learned from them"
        yield f"Test {word}", _score_text(metric.shown(result.test_error), f"{note}; looked at {looks}")
    if result.metrics:
        yield "Metrics", describe_metrics(result)
    members = f"trial{'s' * (len(result.members) > 1)} {', '.join(map(str, result.members))}"
    final = f"; {result.final_networks} trained on all rows" if result.final_networks else ""
    yield "Model", f"{pluralize(result.networks, 'network')} from {members}{final}"
    if refit := result.refit:
        table = printable(f" of {refit.table}") if refit.table else ""
        yield (
            "",
            f"refitted on {pluralize(refit.rows, 'row')}{table}, with the recipes of version {refit.version}",
        )


def describe_metrics(result: Result) -> Text:
    """Each of the usual metrics, with guessing's beside it."""
    width, lines = max(len(LABELS[name]) for name in result.metrics), []
    for name, value in result.metrics.items():
        about = printable(f", for {result.positive!r}") if result.positive and name in ABOUT_A_CLASS else ""
        guess = f"  guessing {format_metric(name, result.constant_metrics[name])}{about}"
        lines.append(Text.assemble(f"{LABELS[name]:<{width}}  ", format_metric(name, value), (guess, "dim")))
    return Text("\n").join(lines)


def _score_text(score: float, note: str) -> Text:
    return Text.assemble((format_number(score), "bold"), note)


def print_studies(records: Sequence[Record]) -> None:
    table = grid("study", "target", "trials", "metric", "best dev", "expected", "test", right=(2, 4, 5, 6))
    for record in records:
        setup, summary = record.setup, headline(record)
        errors = [summary[key] for key in ("dev_error", "expected_error", "test_error")]
        errors = [None if error is None else study_metric(setup).shown(error) for error in errors]
        names = map(printable, (setup.name, setup.table.target))
        table.add_row(*names, str(len(record.trials)), printable(setup.metric), *map(format_number, errors))
    console().print(table if records else "No studies here yet. Try: sweeps run builtin:digits")


def comparison_sentence(first: int, second: int, comparison: Comparison, metric: Metric) -> str:
    better, worse = (first, second) if comparison.difference <= 0 else (second, first)
    verb = f"{metric.score_name} is higher" if metric.score_name else f"{metric.label} is lower"
    lead = f"{verb} by {format_number(abs(comparison.difference), 3)}"
    if comparison.p_value is None:
        return f"Trial {better}'s {lead}, but one shared fold cannot say whether that is chance."
    p_values = f"p = {comparison.p_value:.2g}; on relative differences, p = {comparison.relative_p_value:.2g}"
    evidence = f"on {comparison.folds} shared folds (corrected paired t-test, {p_values})"
    if comparison.outcome == "too_few_folds":
        return f"Trial {better}'s {lead} {evidence}, but there are too few folds to rule out chance."
    if comparison.significant:
        return f"Trial {better} is better than trial {worse}: its {lead} {evidence}."
    return f"Trials {first} and {second} cannot be told apart: trial {better}'s {lead} {evidence}."
