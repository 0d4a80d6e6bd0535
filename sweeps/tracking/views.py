"""The prepared leaderboard and charts. Their format is internal to MLflow, so a browser test guards it."""

import json
from typing import Any

from sweeps.store.record import Record, Setup
from sweeps.tracking.notes import NOTE_TAG, experiment_note
from sweeps.tracking.runs import log_scaled
from sweeps.tracking.values import STUDY_TAG, SUMMARY, Held, Tags

Json = dict[str, Any]

LEADERS = 3  # whose curves share a chart
DEV_ERROR = "metrics.`dev_error`"

SCATTER: Json = {
    "type": "SCATTER",
    "xaxis": {"key": "train_error", "type": "METRIC"},
    "yaxis": {"key": "dev_error", "type": "METRIC"},
}
CURVES: Json = {
    "type": "LINE",
    "metricKey": "dev_curve",
    "selectedMetricKeys": ["train_curve", "dev_curve"],
    "xAxisKey": "step",
    "xAxisScaleType": "linear",
    "lineSmoothness": 0,
    "yAxisKey": "metric",
    "yAxisExpressions": [],
    "range": {},
}


def view_link(experiment_id: str, view: str = "leaderboard") -> str:
    mode = "" if view == "leaderboard" else "&compareRunsMode=CHART"
    return _link(f"{experiment_id}/runs") + f"&viewStateShareKey={view}{mode}"


def experiment_tags(record: Record, experiment_id: str, runs: dict[str, Held]) -> Tags:
    tags, links, created = {}, {}, round(record.setup.created * 1000)
    for view, state in _views(record, runs).items():
        saved = {"name": view.capitalize(), "createdAt": created, "state": json.dumps(state)}
        tags[f"mlflow.sharedViewState.{view}"] = json.dumps(saved)
        links[view.capitalize()] = view_link(experiment_id, view)
    if record.current_result:
        links["Report and model"] = _link(f"{experiment_id}/runs/{runs[SUMMARY].id}/artifacts/report.html")
    return tags | {NOTE_TAG: experiment_note(record, links)}


def _link(page: str) -> str:
    """Without the workflow's type, MLflow opens its pages for language models."""
    return f"#/experiments/{page}?workflowType=machine_learning"


def _views(record: Record, runs: dict[str, Held]) -> dict[str, Json]:
    setup, leaders = record.setup, record.ranking[:LEADERS]
    complete = "tags.state = 'complete'"
    leading = ", ".join(f"'{runs[str(trial.number)].id}'" for trial in leaders)
    reach_zero = any(min(trial.train_scores + trial.dev_scores) <= 0 for trial in leaders)
    overview = {"Bias and variance": SCATTER, "Hyperparameters": _parallel_coordinates(setup)}
    curves = {"The best trials' error by epoch": CURVES | {"scaleType": "linear" if reach_zero else "log"}}
    return {
        "leaderboard": _view(setup, complete, overview),
        "charts": _view(setup, "tags.state != 'diverged'", overview),
        "curves": _view(setup, f"attributes.run_id IN ({leading})" if leaders else complete, curves),
    }


def _view(setup: Setup, wanted: str, charts: dict[str, Json]) -> Json:
    widths = {"attributes.`Run Name`": 110, "runDateAndNestInfo": 135, "tags.`diagnosis`": 160}
    widths |= {DEV_ERROR: 100, "metrics.`train_error`": 100}
    widths |= {f"params.`{key}`": max(80, 28 + 6 * len(key)) for key in _shown(setup)}
    widths |= {"duration": 80, "tags.`advice`": 800}
    section = {
        "display": True,
        "isReordered": True,
        "columns": 1,
        "cardHeight": 400 if len(charts) > 1 else 500,
    }
    card = {"deleted": False, "isGenerated": False, "runsCountToCompare": 1000}
    return {
        "searchFilter": f"{wanted} and tags.{STUDY_TAG} = '{setup.id}'",
        "orderByKey": DEV_ERROR,
        "orderByAsc": True,
        "selectedColumns": [column for column in widths if column.startswith(("tags", "metrics", "params"))],
        "columnOrder": list(widths),
        "columnWidths": widths,
        "runsHiddenMode": "SHOW_ALL",
        "isAccordionReordered": True,
        "compareRunSections": [section | {"uuid": title, "name": title} for title in charts],
        "compareRunCharts": [
            card | chart | {"uuid": chart["type"], "metricSectionId": title}
            for title, chart in charts.items()
        ],
    }


def _parallel_coordinates(setup: Setup) -> Json:
    logs = log_scaled(setup)
    return {
        "type": "PARALLEL",
        "selectedParams": [f"log10_{key}" if key in logs else key for key in _shown(setup)],
        "selectedMetrics": ["dev_error"],
        "showAllRuns": True,
    }


def _shown(setup: Setup) -> list[str]:
    return setup.searched or list(setup.space)
