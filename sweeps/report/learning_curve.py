"""What `sweeps diagnose` prints: error against training-set size, and the bias/variance split."""

from collections.abc import Sequence
from typing import Any

from rich.table import Table
from rich.text import Text

from sweeps.data.dataset import Dataset
from sweeps.diagnosis.learning_curve import curve, decompose, outlook
from sweeps.diagnosis.resampling import Round
from sweeps.diagnosis.verdict import VERDICT_COLORS, Diagnosis
from sweeps.evaluate.metrics import stored_metric
from sweeps.formatting import format_number
from sweeps.report.console import console, grid, labelled, print_title
from sweeps.report.terminal import verdict_text
from sweeps.store.record import Record

BAR_WIDTH = 44
TRAIN_BAR, GAP_BAR = ("█", VERDICT_COLORS["high_bias"]), ("▒", VERDICT_COLORS["high_variance"])
ANSWERS = {"yes": "Would help.", "no": "Would not help this recipe.", "unclear": "Too few folds to tell."}
LOSSES = {"squared_error": "squared error", "log_loss": "log-loss"}


def data_size_summary(record: Record, data: Dataset, rounds: Sequence[Round]) -> dict[str, Any]:
    best, diagnosis = record.ranking[0], Diagnosis(record)
    verdict = diagnosis.verdict(best)
    return {
        "name": record.setup.name,
        "metric": record.setup.metric,
        "trial": best.number,
        "against_guessing": diagnosis.against_guessing(),
        "diagnosis": verdict.label,
        "advice": verdict.advice,
        "symptoms": list(verdict.symptoms),
        "curve": [point._asdict() for point in curve(rounds)],
        **outlook(rounds, diagnosis.constant, record.setup.dev_rows / record.setup.train_rows)._asdict(),
        "split": decompose(data, rounds)._asdict(),
    }


def print_data_size(summary: dict[str, Any]) -> None:
    metric = stored_metric(summary["metric"], summary["split"]["loss"] == "log_loss").label
    answer = ANSWERS[summary["more_data_helps"]]
    advice = " ".join([summary["advice"], *summary["symptoms"]])
    rows: list[tuple[str, str | Text]] = [
        ("More data", Text.assemble((answer, "bold"), "\n", _describe_gain(summary))),
        ("Split", _describe_split(summary["split"])),
        ("Verdict", Text.assemble(verdict_text(summary["diagnosis"]), ". ", advice)),
    ]
    out = console()
    print_title(out, summary["name"], f"trial {summary['trial']} retrained on subsets of its rows, {metric}")
    out.print(Text(summary["against_guessing"] + "\n"))
    out.print(_curve_table(summary["curve"]), "", labelled(rows))


def _curve_table(points: Sequence[dict[str, Any]]) -> Table:
    table = grid("rows", "train", "dev", right=(0, 1, 2))
    table.add_column(Text.assemble(TRAIN_BAR, " train  ", GAP_BAR, " up to dev"))
    longest = max(max(point["train_error"], point["dev_error"]) for point in points) or 1
    for point in points:
        errors = point["train_error"], point["dev_error"]
        train, dev = (round(BAR_WIDTH * error / longest) for error in errors)
        bar = Text.assemble((TRAIN_BAR[0] * train, TRAIN_BAR[1]), (GAP_BAR[0] * (dev - train), GAP_BAR[1]))
        table.add_row(f"{point['rows']:,}", *map(format_number, errors), bar)
    return table


def _describe_gain(summary: dict[str, Any]) -> str:
    gain, noise = summary["last_gain"], format_number(summary["standard_error"], 2)
    moved = "lowered" if gain >= 0 else "raised"
    last = f"The last doubling {moved} dev error by {format_number(abs(gain), 2)} ± {noise}."
    ahead = {
        "yes": f"Twice the rows should give about {format_number(summary['doubled_error'], 3)}.",
        "no": "Another would gain next to nothing.",
        "unclear": "The folds disagree on what another would gain.",
    }
    return f"{last}\n{ahead[summary['more_data_helps']]}"


def _describe_split(parts: dict[str, Any]) -> str:
    rest, variance = parts["bias_and_noise"], parts["variance"]
    total, loss = rest + variance, LOSSES[parts["loss"]]
    return (
        f"On {parts['rows']:,} rows, {loss} is {format_number(total, 3)}:\n"
        f"bias and noise {format_number(rest, 3)} ({1 - variance / (total or 1):.0%}), "
        f"variance {format_number(variance, 3)} ({variance / (total or 1):.0%})."
    )
