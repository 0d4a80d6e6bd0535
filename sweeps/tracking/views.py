"""The prepared leaderboard and charts. Their format is internal to MLflow, so a browser test guards it."""

import json
from collections.abc import Sequence
from typing import Any

from sweeps.report.summary import CORE_KEYS, leading_keys
from sweeps.store.record import Record, Trial
from sweeps.tracking.notes import experiment_note
from sweeps.tracking.runs import LEADER_TAG, LEADERS, charted_param
from sweeps.tracking.tags import NOTE_TAG, STUDY_TAG, Tags

Json = dict[str, Any]

KNOWN_VERSIONS = ("3.19.",)  # of MLflow; add one once the browser test passes with it
DEV_ERROR = "metrics.`dev_error`"
MIN_CHARTS, MAX_COLUMNS = 5, 12  # of hyperparameters
MAX_LINEAR_RATIO = 5  # between the longest curve and the shortest, which a linear axis would squeeze


def view_link(experiment_id: str, mlflow_version: str, view: str = "leaderboard") -> str:
    """The link to a saved view or, where their format is unknown, to the plain list of runs."""
    link = _link(f"{experiment_id}/runs")
    mode = "" if view == "leaderboard" else "&compareRunsMode=CHART"
    return f"{link}&viewStateShareKey={view}{mode}" if mlflow_version.startswith(KNOWN_VERSIONS) else link


def experiment_tags(record: Record, experiment_id: str, summary_id: str, mlflow_version: str) -> Tags:
    """The saved views, and the note that links to them."""
    tags, links, created = {}, {}, round(record.setup.created * 1000)
    for view, state in _views(record).items() if mlflow_version.startswith(KNOWN_VERSIONS) else ():
        saved = {"name": view.capitalize(), "createdAt": created, "state": json.dumps(state)}
        tags[f"mlflow.sharedViewState.{view}"] = json.dumps(saved)
        links[view.capitalize()] = view_link(experiment_id, mlflow_version, view)
    links = links or {"Runs": view_link(experiment_id, mlflow_version)}
    if record.result:
        links["Report"] = _link(f"{experiment_id}/runs/{summary_id}/artifacts/report.html")
        links["Models"] = _link(f"{experiment_id}/models")
    return tags | {NOTE_TAG: experiment_note(record, links)}


def _link(page: str) -> str:
    """Without the workflow's type, MLflow opens its pages for language models."""
    return f"#/experiments/{page}?workflowType=machine_learning"


def _views(record: Record) -> dict[str, Json]:
    """They name no run, so that an open page or a bookmark follows the study."""
    keys, complete = leading_keys(record), "tags.state = 'complete'"
    charted = keys[: max(MIN_CHARTS, len(set(keys).intersection(CORE_KEYS)))]
    axes = [{"key": charted_param(record.setup, key), "type": "PARAM"} for key in charted]
    scatters = [_scatter(x) for x in (*axes, {"key": "train_error", "type": "METRIC"})]
    curves = [_curves(key, record.ranking[:LEADERS]) for key in ("dev_curve", "train_curve")]
    overview = "What moves dev error", scatters
    return {
        "leaderboard": _view(record, keys, complete, *overview),
        "charts": _view(record, keys, complete, *overview),
        "curves": _view(record, keys, f"tags.{LEADER_TAG} LIKE '_'", "The best trials by epoch", curves),
    }


def _view(record: Record, keys: list[str], run_filter: str, title: str, charts: list[Json]) -> Json:
    # A cell cuts a long number at its end, where the exponent is.
    error_width = 190 if record.best and min(record.best.train_error, record.best.dev_error) < 1e-5 else 100
    widths = {"attributes.`Run Name`": 110, DEV_ERROR: error_width, "metrics.`train_error`": error_width}
    widths |= {"tags.`diagnosis`": 125, "tags.`next_step`": 400}
    widths |= {f"params.`{key}`": max(90, 32 + 6 * len(key)) for key in keys[:MAX_COLUMNS]}
    widths |= {"duration": 80, "runDateAndNestInfo": 135}
    section = {"uuid": title, "name": title, "display": True, "isReordered": True}
    card = {"deleted": False, "isGenerated": False, "runsCountToCompare": 1000, "metricSectionId": title}
    return {
        "searchFilter": f"{run_filter} and tags.{STUDY_TAG} = '{record.setup.id}'",
        "orderByKey": DEV_ERROR,
        "orderByAsc": True,
        "selectedColumns": [column for column in widths if column.startswith(("tags", "metrics", "params"))],
        "columnOrder": list(widths),
        "columnWidths": widths,
        "runsHiddenMode": "SHOW_ALL",
        "tableWidth": 200,
        "isAccordionReordered": True,
        "compareRunSections": [
            section | {"columns": min(3, len(charts)), "cardHeight": 280 if charts[2:] else 440}
        ],
        "compareRunCharts": [card | chart | {"uuid": f"chart-{index}"} for index, chart in enumerate(charts)],
    }


def _scatter(x: Json) -> Json:
    return {"type": "SCATTER", "xaxis": x, "yaxis": {"key": "dev_error", "type": "METRIC"}}


def _curves(key: str, leaders: Sequence[Trial]) -> Json:
    is_log = all(min(trial.train_scores + trial.dev_scores) > 0 for trial in leaders)
    epochs = [trial.recipe.epochs for trial in leaders] or [1]
    return {
        "type": "LINE",
        "metricKey": key,
        "selectedMetricKeys": [key],
        "xAxisKey": "step",
        "xAxisScaleType": "log" if max(epochs) > MAX_LINEAR_RATIO * min(epochs) else "linear",
        "scaleType": "log" if is_log else "linear",
        "lineSmoothness": 0,
        "yAxisKey": "metric",
        "yAxisExpressions": [],
        "range": {},
    }
