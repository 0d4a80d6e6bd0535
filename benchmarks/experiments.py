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
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
STYLE = {"font.size": 9, "axes.titlesize": 9, "axes.spines.top": False, "axes.spines.right": False}


class Experiment(NamedTuple):
    record: Record
    folder: StudyFolder

    def name_of(self, trial: Trial) -> str:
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
        places, _ = experiment.dev_rows()
        for trial in experiment.record.trials:
            model = "one hidden layer" if trial.recipe.hidden else "logistic regression"
            predicted = load_outputs(experiment.folder, trial)[:, 0] > 0
            colours = np.where(predicted, COLOURS[1], COLOURS[0])
            plane(next(panels), places, f"{model}\n{trial.dev_error:.1%} wrong", c=colours)


def saddle(figure: Figure, run: Run) -> None:
    experiment = run("saddle")
    places, truth = experiment.dev_rows()
    shown = {"the table\ny = x1·x2": truth}
    for trial in experiment.record.trials:
        model = "one hidden layer" if trial.recipe.hidden else "linear regression"
        shown[f"{model}\nRMSE {trial.dev_error:.2f}"] = load_outputs(experiment.folder, trial)[:, 0]
    for axes, (title, values) in zip(figure.subplots(1, 3), shown.items(), strict=True):
        plane(axes, places, title, c=values, vmin=-3, vmax=3)
    figure.colorbar(axes.collections[0], label="y")


def initialisation(figure: Figure, run: Run) -> None:
    train_curves(figure.subplots(), run("initialisation"))


def regularisation(figure: Figure, run: Run) -> None:
    experiment = run("regularisation")
    trials = experiment.record.trials
    for axes, trial in zip(figure.subplots(1, len(trials), sharey=True), trials, strict=True):
        assert trial.curves
        axes.plot(trial.curves.epochs, trial.curves.train, color=COLOURS[0], label="train")
        axes.plot(trial.curves.epochs, trial.curves.dev, color=COLOURS[1], label="dev")
        axes.set(title=experiment.name_of(trial).replace(", ", "\n"), xlabel="epoch", ylim=(0, 100))
    figure.axes[0].set_ylabel("RMSE")
    axes.legend(frameon=False, loc="lower right")


def learning_rate(figure: Figure, run: Run) -> None:
    train_curves(figure.subplots(), run("learning_rate"))


def gradients_and_scaling(figure: Figure, run: Run) -> None:
    left, right = figure.subplots(1, 2)
    deep = run("vanishing_gradients")
    for trial, colour in zip(deep.record.trials, COLOURS, strict=False):
        assert trial.health
        sizes = trial.health.first_gradients
        left.semilogy(range(1, len(sizes) + 1), sizes, "o-", color=colour, label=trial.recipe.activation)
    left.set(xlabel="layer", ylabel="gradient before training (RMS)")
    left.legend(frameon=False)

    scaling = run("scaling")
    for kind, colour in zip(scaling.record.setup.space["scaling"].values, COLOURS, strict=False):
        best = next(trial for trial in scaling.record.ranking if trial.recipe.scaling == kind)
        assert best.curves
        right.semilogy(best.curves.epochs, best.curves.train, color=colour, label=scaling.name_of(best))
    right.set(xlabel="epoch", ylabel="train log-loss")
    right.legend(frameon=False)


def plane(axes: Axes, places: Array, title: str, **colouring: Any) -> None:
    axes.scatter(*places.T, s=12, linewidths=0, **colouring)
    axes.set(title=title, xticks=[], yticks=[], box_aspect=1, frame_on=False)


def train_curves(axes: Axes, experiment: Experiment) -> None:
    colours = iter(COLOURS)
    for trial in experiment.record.trials:
        if trial.curves:
            axes.semilogy(
                trial.curves.epochs, trial.curves.train, color=next(colours), label=experiment.name_of(trial)
            )
        else:
            axes.plot([], [], "kx", label=f"{experiment.name_of(trial)}: diverged")
    axes.set(xlabel="epoch", ylabel=f"train {METRICS[experiment.record.setup.metric].label}")
    axes.yaxis.set(
        major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:g}", minor_formatter=NullFormatter()
    )
    axes.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))


def save(figure: Figure, path: Path) -> None:
    """With a palette, which makes the file a quarter of the size."""
    figure.savefig(path, dpi=110)
    Image.open(path).quantize(128).save(path, optimize=True)


def main() -> None:
    rcParams.update(STYLE)
    with TemporaryDirectory() as scratch:

        def run(name: str) -> Experiment:
            study = sweeps.run(PROJECT / "studies" / f"classic_{name}.toml", directory=scratch)
            experiment = Experiment(study.record, StudyFolder(Path(scratch), study.name))
            print(
                f"{study.name}: a constant scores {format_number(np.mean(study.record.setup.constant_scores))}"
            )
            for trial in experiment.record.trials:
                errors = f"train {format_number(trial.train_error):<9} dev {format_number(trial.dev_error)}"
                print(f"  {experiment.name_of(trial):<42}{errors if trial.dev_scores else trial.state}")
            return experiment

        for draw in (
            xor_and_donut,
            saddle,
            initialisation,
            regularisation,
            learning_rate,
            gradients_and_scaling,
        ):
            figure = Figure(figsize=(8, 2.6), layout="constrained")
            draw(figure, run)
            save(figure, PROJECT / "docs" / "images" / f"{draw.__name__}.png")


if __name__ == "__main__":
    main()
