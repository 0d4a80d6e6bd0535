"""Results in the terminal."""

from collections import Counter
from collections.abc import Sequence

from rich.table import Table
from rich.text import Text

from sweeps.diagnosis.verdict import VERDICT_COLORS, VERDICT_NAMES, Diagnosis, Verdict
from sweeps.evaluate.comparison import Comparison, tied_with_best
from sweeps.evaluate.metrics import METRICS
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
from sweeps.report.summary import headline
from sweeps.store.record import Record


def print_study(record: Record, top: int = 10) -> None:
    out, setup, diagnosis = console(), record.setup, Diagnosis(record)
    states = Counter(trial.state for trial in record.trials if trial.state != "complete")
    others = f" ({', '.join(f'{count} {state}' for state, count in states.items())})" if states else ""
    metric = f"{METRICS[setup.metric].label} over {pluralize(setup.folds, 'fold')}"
    title = f": {pluralize(len(record.trials), 'trial')}{others}, {metric}\n"
    out.print(Text.assemble("\n", (printable(setup.name), "bold"), title))
    if record.best:
        out.print(_leaderboard(record, diagnosis, top))
        if len(tied_with_best(record)) > 1:
            out.print("= cannot be told from the best; ± is the spread over folds", style="dim")
        out.print("", labelled(_outcome(record, diagnosis)))
    elif record.trials:
        out.print(f"No trial finished. {diagnosis.verdict(record.trials[-1]).advice}")
        return
    out.print("\nNext", style="dim")
    for line in _next_commands(record):
        out.print(f"  {printable(line)}", soft_wrap=True)


def _leaderboard(record: Record, diagnosis: Diagnosis, top: int) -> Table:
    table = grid(
        "trial", "train", "dev", "±", "verdict", "network", "rate", "lambda", "drop", right=(0, 1, 2, 3)
    )
    table.padding, tied = (0, 0, 0, 0), tied_with_best(record)
    for trial in record.ranking[:top]:
        recipe, label = trial.recipe, diagnosis.verdict(trial).label
        table.add_row(
            f"{'=' if trial.number in tied and trial is not record.best else ''}{trial.number}",
            format_number(trial.train_error),
            format_number(trial.dev_error),
            format_number(trial.dev_spread or None, 2),
            Text(" " + VERDICT_NAMES[label].replace("high bias and ", "bias+"), VERDICT_COLORS[label]),
            format_network(recipe.hidden, recipe.activation),
            *(
                format_param(round_significant(each))
                for each in (recipe.learning_rate, recipe.lambda_, round(recipe.dropout, 2))
            ),
            style="bold" if trial is record.best else "",
        )
    return table


def _coloured(verdict: Verdict) -> Text:
    return Text(VERDICT_NAMES[verdict.label], VERDICT_COLORS[verdict.label])


def _outcome(record: Record, diagnosis: Diagnosis) -> list[tuple[str, object]]:
    best, result = record.ranking[0], record.current_result
    rows: list[tuple[str, object]] = []
    if result:
        low, high = map(format_number, result.interval)
        rows.append(
            (
                "Expected error",
                Text.assemble(
                    (format_number(result.expected_error), "bold"),
                    f" (95%: {low} to {high}); a constant scores {format_number(diagnosis.constant)}",
                ),
            )
        )
        if result.test_error is not None:
            looks = {1: "once", 2: "twice"}.get(result.test_looks, f"{result.test_looks} times")
            rows.append(
                (
                    "Test error",
                    Text.assemble(
                        (format_number(result.test_error), "bold"),
                        f" on {pluralize(record.setup.test_rows, 'sealed row')}, looked at {looks}",
                    ),
                )
            )
        members = ", ".join(map(str, result.members))
        networks = pluralize(len(result.members) * record.setup.folds, "network")
        rows.append(("Model", f"{networks}, from trial{'s' * (len(result.members) > 1)} {members}"))
    else:
        rows.append(("Model", "the run has not ended, so `predict` uses the trials so far"))
    searched = ", ".join(f"{key}={format_param(best.params[key])}" for key in record.setup.searched)
    verdict = diagnosis.verdict(best)
    rows.append(("Best recipe", f"trial {best.number}" + (f": {searched}" if searched else "")))
    rows.append(
        ("Verdict", Text.assemble(_coloured(verdict), ". ", " ".join([verdict.advice, *verdict.symptoms])))
    )
    return rows + [
        ("" if place else "Findings", finding) for place, finding in enumerate(diagnosis.findings())
    ]


def _next_commands(record: Record) -> list[str]:
    name = record.setup.name
    more = format_command("run", name, "--time 60s" if record.current_result else "")
    if not record.best:
        return [more]
    return [
        format_command("predict", name, "NEW.csv --out predictions.csv"),
        format_command("dashboard", name),
        format_command("report", name),
        more,
    ]


def print_studies(records: Sequence[Record]) -> None:
    table = grid("study", "target", "trials", "metric", "best dev", "expected", "test", right=(2, 4, 5, 6))
    for record in records:
        setup, summary = record.setup, headline(record)
        errors = [summary[key] for key in ("dev_error", "expected_error", "test_error")]
        names = map(printable, (setup.name, setup.table.target))
        table.add_row(*names, str(len(record.trials)), setup.metric, *map(format_number, errors))
    console().print(table if records else "No studies here yet. Try: sweeps run builtin:digits")


def comparison_sentence(first: int, second: int, comparison: Comparison, metric: str) -> str:
    better, worse = (first, second) if comparison.difference <= 0 else (second, first)
    lead = f"{METRICS[metric].label} is lower by {format_number(abs(comparison.difference), 3)}"
    if comparison.p_value is None:
        return f"Trial {better}'s {lead}, but one shared fold cannot say whether that is chance."
    evidence = f"on {comparison.folds} shared folds (corrected paired t-test, p = {comparison.p_value:.2g})"
    if comparison.significant:
        return f"Trial {better} is better than trial {worse}: its {lead} {evidence}."
    return f"Trials {first} and {second} cannot be told apart: trial {better}'s {lead} {evidence}."
