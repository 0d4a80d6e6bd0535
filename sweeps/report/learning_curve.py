"""What `sweeps diagnose` prints: error against training-set size, and the bias/variance split."""

from collections.abc import Sequence
from typing import Any

from rich.table import Table
from rich.text import Text

from sweeps.data.dataset import Dataset
from sweeps.diagnosis.decomposition import split
from sweeps.diagnosis.learning_curve import curve, outlook
from sweeps.diagnosis.resampling import Round
from sweeps.diagnosis.verdict import VERDICT_COLORS, VERDICT_NAMES, Diagnosis
from sweeps.evaluate.metrics import METRICS
from sweeps.formatting import format_number, printable
from sweeps.report.console import console, grid, labelled
from sweeps.store.record import Record

BAR_WIDTH = 44
TRAIN_BAR, GAP_BAR = ("█", VERDICT_COLORS["high_bias"]), ("▒", VERDICT_COLORS["high_variance"])
ANSWERS = {"yes": "Would help.", "no": "Would not help this recipe.", "unclear": "Too close to call."}
LOSSES = {"squared_error": "squared error", "log_loss": "log-loss"}


def data_size_summary(record: Record, data: Dataset, rounds: Sequence[Round]) -> dict[str, Any]:
    best, diagnosis = record.ranking[0], Diagnosis(record)
    verdict = diagnosis.verdict(best)
    return {
        "name": record.setup.name,
        "metric": record.setup.metric,
        "trial": best.number,
        "diagnosis": verdict.label,
        "advice": verdict.advice,
        "curve": [point._asdict() for point in curve(rounds)],
        **outlook(rounds, diagnosis.constant)._asdict(),
        "split": split(data, rounds)._asdict(),
    }


def print_data_size(summary: dict[str, Any]) -> None:
    title = (
        f": trial {summary['trial']} retrained on shares of its rows, {METRICS[summary['metric']].label}\n"
    )
    label = summary["diagnosis"]
    rows: list[tuple[str, object]] = [
        ("More data", Text.assemble((ANSWERS[summary["more_data_helps"]], "bold"), "\n", _evidence(summary))),
        ("Split", _split(summary["split"])),
        ("Verdict", Text.assemble((VERDICT_NAMES[label], VERDICT_COLORS[label]), ". ", summary["advice"])),
    ]
    out = console()
    out.print(Text.assemble("\n", (printable(summary["name"]), "bold"), title))
    out.print(_curve(summary["curve"]), "", labelled(rows))


def _curve(points: Sequence[dict[str, Any]]) -> Table:
    table = grid("rows", "train", "dev", right=(0, 1, 2))
    table.add_column(Text.assemble(TRAIN_BAR, " train  ", GAP_BAR, " up to dev"))
    longest = max(max(point["train_error"], point["dev_error"]) for point in points) or 1
    for point in points:
        errors = point["train_error"], point["dev_error"]
        train, dev = (round(BAR_WIDTH * error / longest) for error in errors)
        bar = Text.assemble((TRAIN_BAR[0] * train, TRAIN_BAR[1]), (GAP_BAR[0] * (dev - train), GAP_BAR[1]))
        table.add_row(f"{point['rows']:,}", *map(format_number, errors), bar)
    return table


def _evidence(summary: dict[str, Any]) -> str:
    gain, noise = summary["last_gain"], format_number(summary["standard_error"], 2)
    moved = "lowered" if gain >= 0 else "raised"
    last = f"The last doubling {moved} dev error by {format_number(abs(gain), 2)} ± {noise}."
    ahead = {
        "yes": f"Twice the rows should give about {format_number(summary['doubled_error'], 3)}.",
        "no": "Another would gain next to nothing.",
        "unclear": "Noise hides what another would gain.",
    }
    return f"{last}\n{ahead[summary['more_data_helps']]}"


def _split(parts: dict[str, Any]) -> str:
    rest, variance = parts["bias_and_noise"], parts["variance"]
    share = variance / (rest + variance or 1)
    return (
        f"On {parts['rows']:,} rows, {LOSSES[parts['loss']]} is {format_number(rest + variance, 3)}:\n"
        f"bias and noise {format_number(rest, 3)} ({1 - share:.0%}), variance {format_number(variance, 3)} ({share:.0%})."
    )
