"""Figures of the trials: progress, bias and variance, learning curves and hyperparameters."""

from collections.abc import Sequence
from itertools import accumulate
from statistics import median

import numpy as np

from nncore.arrays import Array
from sweeps.config.space import Choices, Dimension, Range
from sweeps.data.dataset import subsample
from sweeps.diagnosis.verdict import VERDICT_COLORS, VERDICT_NAMES, Diagnosis
from sweeps.formatting import format_number, format_param
from sweeps.report.html.axes import Axis, category_axis, error_axis, linear_axis, log_axis
from sweeps.report.html.chart import BLUE, GREY, INK, LARGE, ORANGE, SMALL, Chart, Figure, Key, Point, Shape
from sweeps.report.summary import study_metric
from sweeps.store.record import Record, Trial

MAX_POINTS, MAX_EFFECT_POINTS = 2000, 400
CURVES, GRID_CURVES = 3, 6  # a search's leaders look alike, but a grid's are there to be compared
TREND_BINS, MIN_IN_BIN = 5, 4
SHAPES: dict[str, Shape] = {"complete": "dot", "pruned": "ring", "diverged": "cross", "failed": "cross"}


class SearchFigures:
    def __init__(self, record: Record, diagnosis: Diagnosis) -> None:
        self._record, self._diagnosis = record, diagnosis
        self._metric = study_metric(record.setup).label
        self.verdicts = {trial.number: diagnosis.verdict(trial) for trial in record.trials}
        errors = [trial.dev_error for trial in record.trials]
        best = [record.best.dev_error] if record.best else []
        self._dev = error_axis(f"dev {self._metric}", errors, including=best)

    def overview(self) -> list[Figure]:
        if not self._record.best:
            return []
        progress = [self._progress()] if len(self._record.trials) > 1 else []
        return [*progress, self._bias_and_variance()]

    def curves(self) -> list[Figure]:
        setup = self._record.setup
        shown = self._record.ranking[: GRID_CURVES if setup.spec.search.sampler == "grid" else CURVES]
        leaders = [(trial, trial.curves) for trial in shown if trial.curves]
        # The untrained network's error would take most of the axis.
        errors = [error for _, curves in leaders for error in (*curves.train[1:], *curves.dev[1:])]
        ends = [end for _, curves in leaders for end in (curves.dev[1], curves.dev[-1], curves.train[-1])]
        y = error_axis(self._metric, errors, including=ends)
        legend, figures = [Key("train", BLUE, "line"), Key("dev", ORANGE, "line")], []
        for trial, curves in leaders:
            x = linear_axis("epoch", 0, curves.epochs[-1], whole=True)
            chart = Chart(x, y, SMALL if len(leaders) > 2 else LARGE)
            chart.line(curves.epochs, curves.train, BLUE)
            chart.line(curves.epochs, curves.dev, ORANGE)
            title = f"Trial {trial.number}: {VERDICT_NAMES[self.verdicts[trial.number].label]}"
            recipe = (
                f"{key}\N{NO-BREAK SPACE}{format_param(value)}" for key, value in setup.varied(trial).items()
            )
            figures.append(Figure(title, chart, ", ".join(recipe), legend))
        return figures

    def effects(self, importance: dict[str, float]) -> list[Figure]:
        """The importance of all searched keys, then the effect of each, from the most important down."""
        if not self._record.best or len(self._record.trials) < 2:
            return []
        keys = sorted(self._record.setup.searched, key=lambda key: -importance.get(key, 0))
        first = [_importance_figure(importance)] if len(importance) > 1 else []
        return first + [self._effect(key, SMALL if len(first) + len(keys) > 2 else LARGE) for key in keys]

    def legend(self) -> list[Key]:
        used = {verdict.label for verdict in self.verdicts.values()}
        labels = [label for label in VERDICT_NAMES if label in used]
        keys = [Key(VERDICT_NAMES[each], VERDICT_COLORS[each], SHAPES.get(each, "dot")) for each in labels]
        is_any_pruned = any(trial.state == "pruned" for trial in self._record.trials)
        return keys + [Key("pruned, so scored on fewer folds", GREY, "ring")] * is_any_pruned

    def _progress(self) -> Figure:
        trials, last = self._sample(MAX_POINTS), max(self.verdicts)
        chart = Chart(linear_axis("trial", 0, last, whole=True), self._dev)
        complete = [trial for trial in self._record.trials if trial.state == "complete"]
        numbers, errors = [trial.number for trial in complete], (trial.dev_error for trial in complete)
        chart.line(np.repeat([*numbers, last], 2)[1:-1], np.repeat(list(accumulate(errors, min)), 2), INK)
        self._scatter(chart, trials, [trial.number for trial in trials])
        caption = f"The best came at trial {self._record.ranking[0].number}, of trials 0 to {last}."
        return Figure("Progress", chart, caption, [Key("best so far", INK, "line")])

    def _bias_and_variance(self) -> Figure:
        trials = [trial for trial in self._sample(MAX_POINTS) if trial.dev_scores]
        train, dev = [trial.train_error for trial in trials], [trial.dev_error for trial in trials]
        best, achievable = self._record.ranking[0], self._diagnosis.achievable
        marked = [achievable] if len(trials) > 1 else [achievable, *train, self._diagnosis.constant]
        y = error_axis(self._dev.title, dev, including=[*marked, best.dev_error])
        # Both axes are of one kind, so that the diagonal is straight. Train errors can be all but zero.
        title, low = f"train {self._metric}", min(*train, achievable)
        x = log_axis(title, max(low, y.low / 30), y.high) if y.is_log else linear_axis(title, low, y.high)
        chart = Chart(x, y)
        chart.diagonal()
        chart.line([achievable] * 2, [chart.y.low, chart.y.high], INK, "dashes")
        self._scatter(chart, trials, train)
        label = f"achievable, {format_number(achievable)}"
        legend = [Key(label, INK, "dashes"), Key("dev = train", GREY, "dashes")]
        caption = "Bias lies to the right of the achievable error, and variance above the diagonal."
        return Figure("Bias and variance", chart, caption, legend)

    def _effect(self, key: str, size: tuple[int, int]) -> Figure:
        dimension = self._record.setup.space[key]
        trials = [trial for trial in self._sample(MAX_EFFECT_POINTS) if trial.state != "failed"]
        chart = Chart(_dimension_axis(dimension), self._dev, size)
        values = [trial.values[key] for trial in trials]
        if isinstance(dimension, Choices):
            values = [dimension.values.index(dimension.nearest(value)) for value in values]
        positions = np.array(values)
        errors = np.array([trial.dev_error for trial in trials])
        if isinstance(dimension, Range):
            chart.line(*_trend(positions, errors), INK)
        else:
            for index in set(positions.tolist()):
                chart.line([index - 0.3, index + 0.3], [median(errors[positions == index])] * 2, INK)
            if len(positions) > len(dimension.values):
                positions = positions + np.random.default_rng(0).uniform(-0.2, 0.2, len(positions))
        self._scatter(chart, trials, positions.tolist(), radius=3)
        return Figure(key, chart)

    def _sample(self, count: int) -> list[Trial]:
        """At most `count` trials. The best is among them, and last, so that it is drawn on top."""
        others = [trial for trial in self._record.trials if trial is not self._record.best]
        chosen = subsample(np.arange(len(others)), count - 1)
        return [*(others[index] for index in chosen), self._record.ranking[0]]

    def _scatter(self, chart: Chart, trials: list[Trial], xs: Sequence[float], radius: float = 3.8) -> None:
        points = []
        for trial, x in zip(trials, xs, strict=True):
            label = self.verdicts[trial.number].label
            scores = f", train {format_number(trial.train_error)}, dev {format_number(trial.dev_error)}"
            tip = f"trial {trial.number}: {VERDICT_NAMES[label]}{scores if trial.dev_scores else ''}"
            points.append(Point(x, trial.dev_error, VERDICT_COLORS[label], tip, SHAPES[trial.state]))
        chart.points(points, radius if len(points) < 300 else 0.6 * radius)


def _importance_figure(importance: dict[str, float]) -> Figure:
    x = linear_axis("importance, %", 0, 100 * max(importance.values()))._replace(low=0)
    size = SMALL[0], max(SMALL[1], 50 + 14 * len(importance))
    chart = Chart(x, category_axis("", list(importance), downward=True), size)
    chart.bars([100 * value for value in importance.values()], BLUE)
    return Figure("Importance", chart)


def _dimension_axis(dimension: Dimension) -> Axis:
    if isinstance(dimension, Choices):
        return category_axis("", list(map(format_param, dimension.values)))
    low, high, is_whole = dimension.low, dimension.high, isinstance(dimension.low, int)
    return log_axis("", low, high) if dimension.log else linear_axis("", low, high, whole=is_whole)


def _trend(values: Array, errors: Array) -> tuple[list[float], list[float]]:
    """Medians within bins of about equal size. Equal values share a bin."""
    count = min(TREND_BINS, len(values) // MIN_IN_BIN)
    ranks = sum(np.searchsorted(np.sort(values), values, side) for side in ("left", "right")) / 2
    bins = np.floor(ranks * count / len(values))
    members = [bins == each for each in sorted(set(bins.tolist()))]
    return [median(values[each]) for each in members], [median(errors[each]) for each in members]
