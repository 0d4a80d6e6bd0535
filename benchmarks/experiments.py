"""Runs the classic experiments, redraws their pictures for docs/experiments.md, and prints their errors.

Usage: python benchmarks/experiments.py
"""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter
from PIL import Image

import sweeps
from nncore.arrays import Array
from sweeps.evaluate.metrics import METRICS
from sweeps.formatting import format_number, format_param
from sweeps.store.candidates import load_outputs
from sweeps.store.folder import StudyFolder
from sweeps.store.record import Record, Trial
from sweeps.store.snapshot import load_snapshot

PROJECT = Path(__file__).resolve().parents[1]
COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
STYLE = {"font.size": 9, "axes.titlesize": 9, "axes.spines.top": False, "axes.spines.right": False}


class Experiment(NamedTuple):
    record: Record
    folder: StudyFolder

    def describe(self, trial: Trial) -> str:
        return ", ".join(f"{key} {format_param(trial.params[key])}" for key in self.record.setup.searched)

    def dev_rows(self) -> tuple[Array, Array]:
        """Their features and targets, in the order of a trial's out-of-fold outputs."""
        data = load_snapshot(self.folder.data)
        rows = np.concatenate([fold.dev for fold in data.folds])
        return data.features.numbers[rows], data.y[rows]


Run = Callable[[str], Experiment]


def xor_and_donut(figure: Figure, run: Run) -> None:
    panels = iter(figure.subplots(1, 4))
    for experiment in (run("xor"), run("donut")):
        points, _ = experiment.dev_rows()
        for trial in experiment.record.trials:
            model = "one hidden layer" if trial.recipe.hidden else "logistic regression"
            predicted = load_outputs(experiment.folder, trial)[:, 0] > 0
            colors = np.where(predicted, COLORS[1], COLORS[0])
            scatter(next(panels), points, f"{model}\n{trial.dev_error:.1%} wrong", c=colors)


def saddle(figure: Figure, run: Run) -> None:
    experiment = run("saddle")
    points, truth = experiment.dev_rows()
    shown = {"the table\ny = x1·x2": truth}
    for trial in experiment.record.trials:
        model = "one hidden layer" if trial.recipe.hidden else "linear regression"
        shown[f"{model}\nRMSE {trial.dev_error:.2f}"] = load_outputs(experiment.folder, trial)[:, 0]
    for axes, (title, values) in zip(figure.subplots(1, 3), shown.items(), strict=True):
        scatter(axes, points, title, c=values, vmin=-3, vmax=3)
    figure.colorbar(axes.collections[0], label="y")


def initialisation(figure: Figure, run: Run) -> None:
    train_curves(figure.subplots(), run("initialisation"))


def regularisation(figure: Figure, run: Run) -> None:
    experiment = run("regularisation")
    trials = experiment.record.trials
    for axes, trial in zip(figure.subplots(1, len(trials), sharey=True), trials, strict=True):
        assert trial.curves
        axes.plot(trial.curves.epochs, trial.curves.train, color=COLORS[0], label="train")
        axes.plot(trial.curves.epochs, trial.curves.dev, color=COLORS[1], label="dev")
        axes.set(title=experiment.describe(trial).replace(", ", "\n"), xlabel="epoch", ylim=(0, 100))
    figure.axes[0].set_ylabel("RMSE")
    axes.legend(frameon=False, loc="lower right")


def learning_rate(figure: Figure, run: Run) -> None:
    train_curves(figure.subplots(), run("learning_rate"))


def gradients_and_scaling(figure: Figure, run: Run) -> None:
    left, right = figure.subplots(1, 2)
    deep = run("vanishing_gradients")
    for trial, color in zip(deep.record.trials, COLORS, strict=False):
        assert trial.health
        sizes = trial.health.first_gradients
        left.semilogy(range(1, len(sizes) + 1), sizes, "o-", color=color, label=trial.recipe.activation)
    left.set(xlabel="layer", ylabel="gradient before training (RMS)")
    left.legend(frameon=False)

    scaling = run("scaling")
    for kind, color in zip(scaling.record.setup.space["scaling"].values, COLORS, strict=False):
        best = next(trial for trial in scaling.record.ranking if trial.recipe.scaling == kind)
        assert best.curves
        right.semilogy(best.curves.epochs, best.curves.train, color=color, label=scaling.describe(best))
    right.set(xlabel="epoch", ylabel="train log-loss")
    right.legend(frameon=False)


def scatter(axes: Axes, points: Array, title: str, **colors: Any) -> None:
    axes.scatter(*points.T, s=12, linewidths=0, **colors)
    axes.set(title=title, xticks=[], yticks=[], box_aspect=1, frame_on=False)


def train_curves(axes: Axes, experiment: Experiment) -> None:
    colors = iter(COLORS)
    for trial in experiment.record.trials:
        if trial.curves:
            label = experiment.describe(trial)
            axes.semilogy(trial.curves.epochs, trial.curves.train, color=next(colors), label=label)
        else:
            axes.plot([], [], "kx", label=f"{experiment.describe(trial)}: diverged")
    axes.set(xlabel="epoch", ylabel=f"train {METRICS[experiment.record.setup.metric].label}")
    ticks = LogLocator(subs=(1, 2, 5))
    axes.yaxis.set(major_locator=ticks, major_formatter="{x:g}", minor_formatter=NullFormatter())
    axes.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))


def save(figure: Figure, path: Path) -> None:
    """With a palette, which makes the file a quarter of the size."""
    figure.savefig(path, dpi=110)
    Image.open(path).quantize(128).save(path, optimize=True)


PICTURES = xor_and_donut, saddle, initialisation, regularisation, learning_rate, gradients_and_scaling


def main() -> None:
    rcParams.update(STYLE)
    with TemporaryDirectory() as scratch:

        def run(name: str) -> Experiment:
            study = sweeps.run(PROJECT / "studies" / f"classic_{name}.toml", directory=scratch)
            experiment = Experiment(study.record, StudyFolder(Path(scratch), study.name))
            constant = format_number(np.mean(study.record.setup.constant_scores))
            print(f"{study.name}: a constant scores {constant}")
            for trial in experiment.record.trials:
                errors = f"train {format_number(trial.train_error):<9} dev {format_number(trial.dev_error)}"
                print(f"  {experiment.describe(trial):<42}{errors if trial.dev_scores else trial.state}")
            return experiment

        for draw in PICTURES:
            figure = Figure(figsize=(8, 2.6), layout="constrained")
            draw(figure, run)
            save(figure, PROJECT / "docs" / "images" / f"{draw.__name__}.png")


if __name__ == "__main__":
    main()
