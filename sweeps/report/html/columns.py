"""Figures of the columns' importance and effects."""

from sweeps.formatting import format_number, join_words
from sweeps.report.analyses import describe_effect, describe_value
from sweeps.report.html.figures import BLUE, NUMBERS, Figure, Json, axes, axis, labelled_bars, line

MAX_BARS = 12


def importance_figure(explanation: Json, columns: int) -> Figure:
    shown = explanation["columns"][:MAX_BARS]
    names, values = ([each[key] for each in shown] for key in ("name", "importance"))
    margins = [each["interval"][1] - each["importance"] for each in shown]
    tips = [
        f"{name}\n{format_number(value, 3)} ± {format_number(margin, 2)}"
        for name, value, margin in zip(names, values, margins, strict=True)
    ]
    caption = f"The grey lines are {explanation['confidence']:.0%} intervals."
    caption += f" The other {columns - len(shown):,} columns matter less." * (columns > len(shown))
    groups = {
        frozenset([each["name"], *each["related"]]): each for each in reversed(shown) if each["related"]
    }
    for each in reversed(groups.values()):
        related = join_words([f"“{name}”" for name in (each["name"], *each["related"][:4])])
        caption += f" {related} move together, and jointly have {format_number(each['joint_importance'], 3)}."
    return labelled_bars("Importance", names, values, tips, axis("importance"), margins)._replace(
        caption=caption
    )


def effect_figures(explanation: Json) -> list[Figure]:
    return [_effect(each["name"], each["effect"]) for each in explanation["columns"] if each["effect"]]


def _effect(name: str, effect: Json) -> Figure:
    values, predictions, is_class = effect["values"], effect["predictions"], effect["label"] is not None
    scale = axis("probability", tickformat="~%", rangemode="tozero") if is_class else axis("prediction")
    labels = ["missing" if each is None else describe_value(each) for each in values]
    tips = [
        f"{label}\n{f'{each:.1%}' if is_class else format_number(each)}"
        for label, each in zip(labels, predictions, strict=True)
    ]
    text = describe_effect(effect)
    caption = f"{text[0].upper()}{text[1:]}."
    if effect["kind"] == "category":
        levels = sorted(zip(labels, predictions, tips, strict=True), key=lambda level: -level[1])
        names, heights, notes = zip(*levels, strict=True)
        return labelled_bars(name, names, heights, notes, scale | {"nticks": 5})._replace(caption=caption)
    known = sum(each is not None for each in values)
    curve = line(values[:known], predictions[:known], BLUE, tips[:known]) | {
        "mode": "lines+markers",
        "marker": {"size": 5},
    }
    x: Json = {"type": "date", "nticks": 4}
    if effect["kind"] != "date":
        x = axis(nticks=5, tickformat="~r" if max(values[:known], default=0) < 10_000 else NUMBERS)
    return Figure(name, [curve], axes(x, scale, 200), caption)
