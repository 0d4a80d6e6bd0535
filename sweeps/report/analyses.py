"""What `evaluate`, `explain`, `compare` and a cut-off print. Each takes the command's JSON."""

from itertools import pairwise
from typing import Any

import numpy as np
from rich.text import Text

from sweeps.evaluate.metrics import METRICS
from sweeps.evaluate.usual_metrics import ABOUT_A_CLASS, LABELS, format_metric
from sweeps.formatting import format_number, join_words, pluralize, printable, round_significant
from sweeps.report.console import console, grid, labelled, print_title, print_warnings, sparkline

Json = dict[str, Any]

BAR_WIDTH = 20
MIN_SHOWN_COLUMNS, MAX_SHOWN_COLUMNS = 5, 20
MIN_TURN = 0.15  # of an effect's whole range; a smaller step against its direction is passed over


def print_evaluation(found: Json) -> None:
    out, metric, rows = console(), METRICS[found["metric"]], list[tuple[str, Any]]()
    labelled_rows = (
        "" if found["labelled_rows"] in (0, found["rows"]) else f", {found['labelled_rows']:,} labelled"
    )
    print_title(out, found["name"], f"on {pluralize(found['rows'], 'row')}{labelled_rows}")
    for label, key in ((metric.score_name or metric.label, "error"), ("Expected", "expected_error")):
        if found[key] is not None and found["labelled_rows"]:
            ends = sorted(
                max(0.0, metric.shown(end)) for end in found[key.replace("error", "interval")] or ()
            )
            interval = (
                f" ({found['confidence']:.0%}: {' to '.join(map(format_number, ends))})" if ends else ""
            )
            rows.append(
                (
                    label[0].upper() + label[1:],
                    Text.assemble((format_number(metric.shown(found[key])), "bold"), interval),
                )
            )
    rows.append(("Verdict", _evaluation_verdict(found)))
    out.print(labelled(rows))
    if found["metrics"]:
        table = grid("", "now", "out of fold", "guessing", right=(1, 2, 3))
        for name in found["metrics"]:
            about = (
                printable(f" for {found['positive']!r}")
                if found["positive"] and name in ABOUT_A_CLASS
                else ""
            )
            values = (found[key].get(name) for key in ("metrics", "expected_metrics", "constant_metrics"))
            table.add_row(LABELS[name] + about, *(format_metric(name, value) for value in values))
        out.print("", table)
    if found["drift"]:
        table = grid("drifted column", "rows that are", "in training", "now", right=(2, 3))
        for each in found["drift"][:MAX_SHOWN_COLUMNS]:
            table.add_row(
                printable(each["column"]),
                printable(each["rows"]),
                f"{each['before']:.1%}",
                f"{each['now']:.1%}",
            )
        out.print("", table)
    print_warnings(out, found["warnings"])


def _evaluation_verdict(found: Json) -> Text:
    count = len(found["drift"])
    drift = (
        f"{pluralize(count, 'column')} {'has' if count == 1 else 'have'} drifted."
        if count
        else "No column has drifted."
    )
    if found["worse_than_expected"]:
        advice = " If the change is here to stay, `sweeps refit` trains the model on newer rows."
        return Text.assemble(("The model does worse than expected.", "yellow"), " ", drift, advice)
    if not found["labelled_rows"]:
        return Text(f"{drift} The rows have no targets, so the error is not known.")
    return Text(f"The model holds up. {drift}" if found["worse_than_expected"] is False else drift)


def print_explanation(found: Json) -> None:
    out, metric, columns = console(), METRICS[found["metric"]], found["columns"]
    change = f"{metric.score_name} lost" if metric.score_name else f"{metric.label} added"
    print_title(
        out,
        found["name"],
        f"{change} by shuffling each column, on {pluralize(found['rows'], 'row')} that it did not learn from",
    )
    clear = [each for each in columns if each["interval"][0] > 0]
    shown, table = (
        columns[: min(max(len(clear), MIN_SHOWN_COLUMNS), MAX_SHOWN_COLUMNS)],
        grid("column", "importance", "±", "", right=(1, 2)),
    )
    for each in shown:
        value, bar = (
            each["importance"],
            "█" * round(BAR_WIDTH * max(0, each["importance"]) / (abs(columns[0]["importance"]) or 1)),
        )
        cells = format_number(value, 3), format_number(each["interval"][1] - value, 2), Text(bar, "cyan")
        table.add_row(printable(each["name"]), *cells, style="" if each in clear else "dim")
    out.print(table)
    rest = f" The other {len(columns) - len(shown):,} matter less." if len(columns) > len(shown) else ""
    out.print(f"± spans the {found['confidence']:.0%} interval.{rest}", style="dim")
    if effects := [each for each in columns if each["effect"]]:
        rows = [
            (printable(each["name"][:24]), printable(describe_effect(each["effect"]))) for each in effects
        ]
        out.print("\nHow the prediction moves, on average", style="dim")
        table = labelled([])
        table.add_column(overflow="fold")
        table.columns[1].no_wrap = True
        for (name, text), each in zip(rows, effects, strict=True):
            table.add_row(name, Text(sparkline(each["effect"]["predictions"]), "cyan"), text)
        out.print(table)
    groups = {
        frozenset([each["name"], *each["related"]]): each for each in reversed(shown) if each["related"]
    }
    for each in reversed(groups.values()):
        names, together = (
            join_words([repr(name) for name in (each["name"], *each["related"])]),
            format_number(each["joint_importance"], 3),
        )
        out.print(
            printable(f"\n{names} move together, so they share their importance. Together it is {together}.")
        )
    print_warnings(out, found["warnings"])


def describe_value(value: str | float) -> str:
    """A column's value. Four digits get no separator, as they may be a year."""
    if isinstance(value, str):
        return value
    text = format_number(value, 3, pad=False)
    return text.replace(",", "") if abs(value) < 10_000 else text


def describe_effect(effect: Json) -> str:
    """As in "P('yes') rises from 12% at 18 to 61% at 75"."""
    pairs = list(zip(effect["values"], effect["predictions"], strict=True))
    subject = "the prediction" if effect["label"] is None else f"P({effect['label']!r})"

    size, span = np.abs(effect["predictions"]).max(), np.ptp(effect["predictions"])
    digits = int(np.clip(2 + np.log10(size / span), 3, 7)) if span else 3  # enough to show a small change

    def point(pair: tuple[Any, float]) -> str:
        value, prediction = pair
        shown = (
            format_number(round_significant(prediction, digits), digits, pad=False)
            if effect["label"] is None
            else f"{prediction:.{int(prediction < 0.1)}%}"
        )
        if value is None:
            return f"{shown} if missing"
        if effect["kind"] == "category":
            return f"{shown} for {value[:40]!r}"
        return f"{shown} at {describe_value(value)}"

    known = [pair for pair in pairs if pair[0] is not None]
    if effect["kind"] == "category" or len(known) < 2:
        ranked = sorted(pairs, key=lambda pair: pair[1])
        return f"{subject} ranges from {point(ranked[0])} to {point(ranked[-1])}"
    heights = np.array([prediction for _, prediction in known])
    ends, margin = heights[[0, -1]], MIN_TURN * np.ptp(heights)
    peaks = {
        int(heights.argmax()): heights.max() - ends.max(),
        int(heights.argmin()): ends.min() - heights.min(),
    }
    turns = [index for index, excess in peaks.items() if excess > margin]
    path = [0, *sorted(turns), len(known) - 1]
    steps = [
        ("rises" if heights[end] > heights[start] else "falls", known[end]) for start, end in pairwise(path)
    ]
    later = "".join(f", then {verb} to {point(pair)}" for verb, pair in steps[1:])
    missing = f"; {point(pairs[-1])}" if len(known) < len(pairs) else ""
    return f"{subject} {steps[0][0]} from {point(known[0])} to {point(steps[0][1])}{later}{missing}"


def print_study_comparison(found: Json) -> None:
    out, metric, names = console(), METRICS[found["metric"]], (found["a"], found["b"])
    table = grid("model", metric.score_name or metric.label, "columns that only it uses", right=(1,))
    for name, error, own in zip(names, found["errors"], found["own_columns"], strict=True):
        listed = ", ".join(own[:MIN_SHOWN_COLUMNS]) + (", …" if own[MIN_SHOWN_COLUMNS:] else "")
        table.add_row(printable(name), format_number(metric.shown(error)), printable(listed))
    gap, noise = format_number(abs(found["difference"]), 3), format_number(found["standard_error"], 2)
    evidence = f"{gap} ± {noise} on {pluralize(found['rows'], 'shared dev row')} (p = {found['p_value']:.2g})"
    verdict = (
        f"{found['better']} is better, by" if found["better"] else "They cannot be told apart: they differ by"
    )
    out.print(table, "", printable(f"{verdict} {evidence}."), sep="\n")
    print_warnings(out, found["warnings"])


def print_cutoff(found: Json) -> None:
    """On stderr, as the predictions may be on stdout."""
    out, has_cost = console(stderr=True), found["cost"] is not None
    label, threshold = found["positive"], f"{found['threshold']:g}"
    out.print(
        printable(
            f"Predicting {label!r} from probability {threshold}. On {found['rows']:,.0f} out-of-fold rows:"
        )
    )
    table = grid(
        "cut-off",
        "caught",
        "missed",
        "false alarms",
        "recall",
        "precision",
        *["cost"] * has_cost,
        right=(1, 2, 3, 4, 5, 6),
    )
    for each, note in ((found, ""), (found["default"], " (default)")):
        caught, missed, alarms = each["caught"], each["missed"], each["false_alarms"]
        shares = (f"{caught / total:.1%}" if total else "–" for total in (caught + missed, caught + alarms))
        cost = [format_number(each["cost"], pad=False)] if has_cost else []
        table.add_row(
            f"{each['threshold']:.3g}{note}",
            *(f"{count:,.0f}" for count in (caught, missed, alarms)),
            *shares,
            *cost,
        )
    out.print(table)
