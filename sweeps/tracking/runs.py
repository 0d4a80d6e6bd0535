"""The runs of a study: one for each trial, and a summary that they lie under."""

from math import isfinite, log10
from typing import Any
from zlib import crc32

from sweeps.config.files import study_file_text
from sweeps.config.space import Dimension, Range
from sweeps.diagnosis.verdict import VERDICT_COLORS, Verdict
from sweeps.formatting import format_param, round_significant
from sweeps.store.folder import StudyFolder
from sweeps.store.record import Record, Setup, Trial
from sweeps.tracking.flavor import model_files
from sweeps.tracking.notes import NOTE_TAG, result_note, trial_note
from sweeps.tracking.values import (
    STAMP_TAG,
    STUDY_TAG,
    SUMMARY,
    TRIAL_TAG,
    Experiment,
    Files,
    Point,
    Run,
    Tags,
)

STATUS = {"complete": "FINISHED", "pruned": "KILLED", "diverged": "FAILED"}


def experiment(setup: Setup) -> Experiment:
    return Experiment(setup.name, setup.id, _milliseconds(setup.created))


def trial_tags(setup: Setup, trial: Trial, verdict: Verdict, summary_id: str) -> Tags:
    """The one part of a trial's run that can change, as a verdict depends on the other trials."""
    return _stamped(
        {
            STUDY_TAG: setup.id,
            TRIAL_TAG: str(trial.number),
            "state": trial.state,
            "diagnosis": verdict.label,
            "advice": verdict.advice,
            NOTE_TAG: trial_note(trial, verdict, setup.folds),
            "mlflow.runColor": VERDICT_COLORS[verdict.label],
            "mlflow.parentRunId": summary_id,
        }
    )


def trial_run(setup: Setup, trial: Trial, tags: Tags) -> Run:
    params = {key: _param(value) for key, value in trial.params.items()}
    params |= {
        f"log10_{key}": f"{log10(trial.params[key]):.2f}"
        for key in log_scaled(setup)
        if trial.params.get(key)
    }
    points = []
    if trial.dev_scores:
        points += [
            Point("train_error", trial.train_error),
            Point("dev_error", trial.dev_error),
            Point("gap", trial.dev_error - trial.train_error),
            Point("dev_spread", trial.dev_spread),
        ]
    for key, scores in (("fold_train_error", trial.train_scores), ("fold_dev_error", trial.dev_scores)):
        points += [Point(key, score, fold) for fold, score in enumerate(scores)]
    if curves := trial.curves:
        for key, errors in (("train_curve", curves.train), ("dev_curve", curves.dev)):
            points += [Point(key, *point) for point in zip(errors, curves.epochs, strict=True)]
    return Run(
        name=f"trial {trial.number}",
        status=STATUS[trial.state],
        started=_milliseconds(trial.started),
        ended=_milliseconds(trial.finished),
        params=params,
        points=[point for point in points if isfinite(point.value)],
        tags=tags,
        files={},
    )


def summary_run(record: Record, folder: StudyFolder, *, final: bool) -> Run:
    setup, result, search = record.setup, record.current_result, record.setup.spec.search
    fixed = {
        "target": setup.table.target,
        "task": setup.table.task,
        "metric": setup.metric,
        "folds": setup.folds,
    }
    fixed |= {"preset": search.preset, "sampler": search.sampler, "search_seed": search.seed}
    errors = {"best_dev_error": record.best.dev_error} if final and record.best else {}
    if final and result:
        errors["expected_error"] = result.expected_error
        if result.test_error is not None:
            errors["test_error"] = result.test_error
    times = [setup.created, *(trial.finished for trial in record.trials[-1:])]
    if result and folder.model.exists():  # the same trials can give a later model, whose errors must win
        times.append(folder.model.stat().st_mtime)
    tags = {STUDY_TAG: setup.id, "data_fingerprint": setup.fingerprint, NOTE_TAG: result_note(record)}
    return Run(
        name=SUMMARY,
        status="FINISHED" if final else "RUNNING",
        started=_milliseconds(setup.created),
        ended=_milliseconds(max(times)),
        params={key: str(value)[:500] for key, value in fixed.items()},
        points=[Point(key, error, len(record.trials)) for key, error in errors.items() if isfinite(error)],
        tags=_stamped(tags | {f"version.{name}": version for name, version in setup.versions.items()}),
        files=_files(record, folder) if final else {},
    )


def log_scaled(setup: Setup) -> list[str]:
    """MLflow's parallel coordinates have linear axes, so these are also logged as their logarithm."""
    return [key for key, dimension in setup.space.items() if _is_log_scaled(dimension)]


def _is_log_scaled(dimension: Dimension) -> bool:
    if isinstance(dimension, Range):
        return dimension.log
    are_positive = all(isinstance(choice, int | float) and choice > 0 for choice in dimension.values)
    return are_positive and bool(dimension.high >= 100 * dimension.low)


def _files(record: Record, folder: StudyFolder) -> Files:
    files: Files = {"study.toml": study_file_text(record.setup.spec).encode()}
    if folder.report.exists():
        files = {**files, folder.report.name: folder.report}
    if record.current_result and folder.model.exists():
        model = model_files(record.setup, folder.model)
        files = {**files, **{f"model/{name}": content for name, content in model.items()}}
    return files


def _param(value: Any) -> str:
    """Three digits, because a table cell would cut the exponent off a longer number."""
    return format_param(round_significant(value, 3) if isinstance(value, float) else value)


def _stamped(tags: Tags) -> Tags:
    return tags | {STAMP_TAG: f"{crc32(repr(tags).encode()):08x}"}


def _milliseconds(seconds: float) -> int:
    return round(seconds * 1000)
