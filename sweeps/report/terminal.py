"""Results in the terminal."""

from collections import Counter
from collections.abc import Iterator, Sequence

from rich.table import Table
from rich.text import Text

from sweeps.diagnosis.verdict import VERDICT_COLORS, VERDICT_NAMES, Diagnosis, Label
from sweeps.evaluate.comparison import Comparison, leaderboard_marks
from sweeps.evaluate.metrics import Metric
from sweeps.formatting import (
    format_command,
    format_network,
    format_number,
    format_param,
    pluralize,
    printable,
    round_significant,
)
from sweeps.report.console import console, grid, labelled
from sweeps.report.summary import format_interval, headline, study_metric
from sweeps.store.record import Record


def print_study(record: Record, top: int = 10) -> None:
    out, setup, diagnosis = console(), record.setup, Diagnosis(record)
    states = Counter(trial.state for trial in record.trials if trial.state != "complete")
    others = f" ({', '.join(f'{count} {state}' for state, count in states.items())})" if states else ""
    metric = study_metric(setup)
    scoring = f"{printable(metric.score_name or metric.label)} over {pluralize(setup.folds, 'fold')}"
    title = f": {pluralize(len(record.trials), 'trial')}{others}, {scoring}\n"
    out.print(Text.assemble("\n", (printable(setup.name), "bold"), title))
    if record.best:
        out.print(_leaderboard(record, diagnosis, top))
        if leaderboard_marks(record):
            out.print("= within noise of the best; ? too few folds to tell; ± std over folds", style="dim")
        out.print("", labelled(_result_rows(record, diagnosis)))
    elif record.trials:
        out.print(f"No trial finished. {diagnosis.verdict(record.trials[-1]).advice}")
        return
    out.print("\nNext", style="dim")
    commands = {"predict": "NEW.csv --out predictions.csv", "dashboard": "", "report": ""}
    commands = (commands if record.best else {}) | {"run": "--time 60s" if record.current_result else ""}
    for verb, rest in commands.items():
        out.print(f"  {printable(format_command(verb, setup.name, rest))}", soft_wrap=True)


def verdict_text(label: Label) -> Text:
    return Text(VERDICT_NAMES[label], VERDICT_COLORS[label])


def _leaderboard(record: Record, diagnosis: Diagnosis, top: int) -> Table:
    headers = "trial", "train", "dev", "±", " verdict", "network", "rate", "lambda", "drop"
    table, marks = grid(*headers, right=(0, 1, 2, 3)), leaderboard_marks(record)
    table.padding, shown = (0, 0, 0, 0), study_metric(record.setup).shown
    for trial in record.ranking[:top]:
        recipe, label = trial.recipe, diagnosis.verdict(trial).label
        settings = recipe.learning_rate, recipe.lambda_, round(recipe.dropout, 2)
        table.add_row(
            f"{marks.get(trial.number, '')}{trial.number}",
            format_number(shown(trial.train_error)),
            format_number(shown(trial.dev_error)),
            format_number(trial.dev_spread or None, 2),
            Text(" " + VERDICT_NAMES[label].replace("high bias and ", "bias+"), VERDICT_COLORS[label]),
            format_network(recipe.hidden, recipe.activation),
            *(format_param(round_significant(each)) for each in settings),
            style="bold" if trial is record.best else "",
        )
    return table


def _result_rows(record: Record, diagnosis: Diagnosis) -> Iterator[tuple[str, str | Text]]:
    best, setup, metric = record.ranking[0], record.setup, study_metric(record.setup)
    if result := record.current_result:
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
        members = f"trial{'s' * (len(result.members) > 1)} {', '.join(map(str, result.members))}"
        final = f"; {result.final_networks} trained on all rows" if result.final_networks else ""
        yield "Model", f"{pluralize(result.networks, 'network')} from {members}{final}"
    else:
        model = printable(f"{setup.name}@{record.result.version}") if record.result else "the trials so far"
        yield "Model", f"the run has not ended, so `predict` uses {model}"
    searched = ", ".join(f"{key}={format_param(value)}" for key, value in setup.varied(best).items())
    yield "Best recipe", f"trial {best.number}" + (f": {searched}" if searched else "")
    label, advice, symptoms, _ = diagnosis.verdict(best)
    yield "Verdict", diagnosis.against_guessing()
    yield (
        "",
        Text.assemble(f"Trial {best.number}: ", verdict_text(label), ". ", " ".join([advice, *symptoms])),
    )
    for index, finding in enumerate(diagnosis.findings()):
        yield "" if index else "Findings", finding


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
