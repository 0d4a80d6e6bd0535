"""Figures of the trials. Only complete ones are drawn with their errors, as only those are comparable."""

from collections.abc import Sequence
from itertools import accumulate
from statistics import median
from typing import Any

import numpy as np

from sweeps.config.space import Range
from sweeps.data.dataset import subsample
from sweeps.diagnosis.verdict import VERDICT_COLORS, VERDICT_NAMES, Diagnosis
from sweeps.formatting import format_network, format_number, format_param
from sweeps.report.html.figures import (
    BLUE,
    GREY,
    ORANGE,
    Figure,
    Json,
    Key,
    axes,
    axis,
    guide,
    labelled_bars,
    line,
    points,
    wrap,
)
from sweeps.report.summary import describe_end, is_log_scaled, leading_keys, study_metric
from sweeps.store.record import Record, Trial

MAX_POINTS, MAX_SMALL_POINTS = 1000, 300
CURVES, GRID_CURVES = 3, 6  # a search's leaders look alike, but a grid's are there to be compared
MAX_HYPERPARAMETERS = 8
TREND_BINS, MIN_IN_BIN = 5, 4
LOG_RATIO = 8  # of the largest error to the least, from which an axis is logarithmic
SMALL_HEIGHT = 210


class SearchFigures:
    def __init__(self, record: Record, diagnosis: Diagnosis) -> None:
        self._record, self._diagnosis, self._metric = record, diagnosis, study_metric(record.setup)
        self.labels = {trial.number: diagnosis.verdict(trial).label for trial in record.ranking}
        errors = [trial.dev_error for trial in record.ranking] or [0]
        # A few bad trials must not squeeze the others together.
        self._ceiling = min(
            errors[-1], errors[0] + 3 * (errors[len(errors) * 3 // 4] - errors[0]) or errors[-1]
        )
        self._dev = _error_axis(
            f"dev {self._metric.score_name or 'error'}",
            [errors[0], self._ceiling],
            not self._metric.score_name,
        )

    def overview(self) -> list[Figure]:
        return [self._progress(), self._bias_and_variance()] if len(self._record.trials) > 1 else []

    def curves(self) -> list[Figure]:
        count = GRID_CURVES if self._record.setup.spec.search.sampler == "grid" else CURVES
        leaders = [
            (trial, trial.curves)
            for trial in self._record.ranking
            if trial.curves and trial.curves.epochs[2:]
        ]
        leaders = leaders[:count] or [
            (trial, trial.curves) for trial in self._record.ranking[:1] if trial.curves
        ]
        # The untrained network's error would take most of the axis.
        y = _error_axis(
            "error", [error for _, each in leaders for error in (*each.train[1:], *each.dev[1:])] or [0], True
        )
        legend, figures = [Key("train", BLUE, "line"), Key("dev", ORANGE, "line")], []
        for trial, curves in leaders:
            tips = [
                f"epoch {epoch}\ntrain {format_number(train)}, dev {format_number(dev)}"
                for epoch, train, dev in zip(curves.epochs, curves.train, curves.dev, strict=True)
            ]
            traces = [
                line(curves.epochs[1:], each[1:], color, tips[1:])
                | {"mode": "lines+markers", "marker": {"size": 4}}
                for each, color in ((curves.train, BLUE), (curves.dev, ORANGE))
            ]
            title = f"Trial {trial.number}: {format_network(trial.recipe.hidden, trial.recipe.activation)}"
            caption = self.settings(trial) if count == GRID_CURVES else ""
            figures.append(
                Figure(
                    title,
                    traces,
                    axes(_whole_axis("epoch", curves.epochs[-1]), y, SMALL_HEIGHT),
                    caption,
                    legend,
                )
            )
        return figures

    def hyperparameters(self) -> list[Figure]:
        """Of the keys that varied: the core ones, those that mattered most, and the importance of all."""
        importance = self._record.result.importance if self._record.result else {}
        varied = leading_keys(self._record)
        figures = list(map(self._against, varied[:MAX_HYPERPARAMETERS]))
        ranked = {key: share for key, share in importance.items() if key in varied and share >= 0.01}
        if len(ranked) > 1:
            keys, shares = zip(*list(ranked.items())[:6], strict=True)
            tips = [f"{key}: {share:.0%}" for key, share in zip(keys, shares, strict=True)]
            bars = labelled_bars("Which mattered most", keys, shares, tips, axis("share", tickformat="~%"))
            figures.append(bars._replace(caption="How much each sets the good trials apart from the others."))
        return figures

    def legend(self) -> list[Key]:
        keys = [
            Key(name, VERDICT_COLORS[label])
            for label, name in VERDICT_NAMES.items()
            if label in self.labels.values()
        ]
        return keys + [Key("did not finish", GREY, "tick")] * (len(self.labels) < len(self._record.trials))

    def settings(self, trial: Trial) -> str:
        return ", ".join(
            f"{key}={format_param(value)}" for key, value in self._record.setup.varied(trial).items()
        )

    def _progress(self) -> Figure:
        record, last = self._record, max(trial.number for trial in self._record.trials)
        complete = sorted(record.ranking, key=lambda trial: trial.number)
        best = [self._height(error) for error in accumulate((trial.dev_error for trial in complete), min)]
        trials = _sample(record.ranking, MAX_POINTS)
        traces = [
            line([*(trial.number for trial in complete), last], [*best, best[-1]], GREY, shape="hv"),
            self._dots(trials, [trial.number for trial in trials]),
        ]
        stopped = _sample([trial for trial in record.trials if trial.state != "complete"], MAX_POINTS)
        tips = [f"trial {trial.number}\n{describe_end(trial, record.setup.folds)}" for trial in stopped]
        ticks = points(
            [trial.number for trial in stopped], [0] * len(stopped), tips, GREY, 8, symbol="line-ns-open"
        )
        strip = {"domain": [0, 0.06], "visible": False, "fixedrange": True}
        layout = axes(
            _whole_axis("trial", last) | {"anchor": "y2"}, self._dev | {"domain": [0.08, 1]}, yaxis2=strip
        )
        caption = f"The line is the best so far, which came at trial {record.ranking[0].number}."
        caption += " A triangle is a trial that is worse than the chart shows." * (
            record.ranking[-1].dev_error > self._ceiling
        )
        return Figure("Progress", [*traces, ticks | {"yaxis": "y2"}], layout, caption)

    def _bias_and_variance(self) -> Figure:
        trials, achievable = _sample(self._record.ranking, MAX_POINTS), self._diagnosis.achievable
        train, dev = [trial.train_error for trial in trials], [trial.dev_error for trial in trials]
        dots = points(
            train,
            dev,
            list(map(self._tip, trials)),
            [VERDICT_COLORS[self.labels[trial.number]] for trial in trials],
        )
        ends = [min(*dev, achievable), max(dev)]
        diagonal = [ends[0], max(ends[0], min(ends[1], max(*train, achievable)))]
        x, y = (
            _error_axis(f"train {self._error_name}", train, True),
            _error_axis(f"dev {self._error_name}", dev, True),
        )
        legend = [
            Key(f"achievable: {format_number(achievable)}", ORANGE, "dashes"),
            Key("dev = train", GREY, "dashes"),
        ]
        caption = (
            "Trials to the right of the achievable error underfit. Trials far above dev = train overfit."
        )
        traces = [guide(diagonal, diagonal), guide([achievable] * 2, ends, ORANGE), dots]
        return Figure(
            "Train against dev error", traces, axes(x | {"range": None}, y | {"range": None}), caption, legend
        )

    def _against(self, key: str) -> Figure:
        setup = self._record.setup
        trials = _sample(
            [trial for trial in self._record.ranking if key in setup.varied(trial)], MAX_SMALL_POINTS
        )
        values, errors = (
            [trial.values[key] for trial in trials],
            np.array([trial.dev_error for trial in trials]),
        )
        if isinstance(setup.space[key], Range) and len(set(values)) > TREND_BINS:
            x, positions = (
                axis(log=is_log_scaled(setup.space[key]) and min(values) > 0, nticks=5),
                np.array(values),
            )
            parts = np.array_split(positions.argsort(), np.clip(len(values) // MIN_IN_BIN, 1, TREND_BINS))
            trend = [
                line(
                    [median(positions[part]) for part in parts],
                    [self._height(median(errors[part])) for part in parts],
                    GREY,
                )
            ]
        else:
            names = list(dict.fromkeys(map(format_param, sorted(values))))
            x = axis(
                tickvals=list(range(len(names))),
                ticktext=list(map(wrap, names)),
                range=[-0.5, len(names) - 0.5],
                showgrid=False,
            )
            places = np.array([names.index(format_param(value)) for value in values])
            trend = [
                line([k - 0.3, k + 0.3], [self._height(median(errors[places == k]))] * 2, GREY)
                for k in range(len(names))
            ]
            positions = places + np.random.default_rng(0).uniform(-0.2, 0.2, len(places)) * (
                len(places) > len(names)
            )
        return Figure(key, [*trend, self._dots(trials, positions, key)], axes(x, self._dev, SMALL_HEIGHT))

    def _dots(self, trials: Sequence[Trial], xs: Any, key: str | None = None) -> Json:
        tips = [
            self._tip(trial) + (f"\n{key} {format_param(trial.values[key], 3)}" if key else "")
            for trial in trials
        ]
        colors = [VERDICT_COLORS[self.labels[trial.number]] for trial in trials]
        beyond = "triangle-down" if self._metric.score_name else "triangle-up"
        symbols = [beyond if trial.dev_error > self._ceiling else "circle" for trial in trials]
        return points(xs, [self._height(trial.dev_error) for trial in trials], tips, colors, symbol=symbols)

    def _tip(self, trial: Trial) -> str:
        train, dev = (
            format_number(self._metric.shown(error)) for error in (trial.train_error, trial.dev_error)
        )
        return f"trial {trial.number}: {VERDICT_NAMES[self.labels[trial.number]]}\ntrain {train}, dev {dev}"

    def _height(self, error: float) -> float:
        return self._metric.shown(min(error, self._ceiling))

    @property
    def _error_name(self) -> str:
        return self._metric.label if self._metric.score_name else "error"


def _sample(trials: Sequence[Trial], count: int) -> list[Trial]:
    """At most `count`. The first is among them, and comes last, so that it is drawn on top."""
    return [*(trials[index] for index in subsample(np.arange(1, len(trials)), count - 1)), *trials[:1]]


def _error_axis(title: str, errors: Sequence[float], is_error: bool) -> Json:
    """It spans these errors. An axis of scores finds its own range."""
    if not is_error:
        return axis(title)
    is_log = 0 < LOG_RATIO * min(errors) < max(errors)
    low, high = (float(np.log10(each)) if is_log else each for each in (min(errors), max(errors)))
    margin = 0.06 * (high - low) or 0.05 * abs(high) or 1
    return axis(title, log=is_log, range=[low - margin, high + margin])


def _whole_axis(title: str, last: int) -> Json:
    return axis(title, dtick=1) if last < 8 else axis(title)
