"""The prepared leaderboard and charts. Their format is internal to MLflow, so a browser test guards it."""

import json
from typing import Any

from sweeps.store.record import Record, Setup
from sweeps.tracking.notes import experiment_note
from sweeps.tracking.runs import SUMMARY, log_scaled, run_name
from sweeps.tracking.tags import NOTE_TAG, STUDY_TAG, Tags

Json = dict[str, Any]

KNOWN_VERSIONS = ("3.19.",)  # of MLflow; add one once the browser test passes with it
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


def view_link(experiment_id: str, mlflow_version: str, view: str = "leaderboard") -> str:
    """The link to a saved view or, where their format is unknown, to the plain list of runs."""
    link = _link(f"{experiment_id}/runs")
    mode = "" if view == "leaderboard" else "&compareRunsMode=CHART"
    return f"{link}&viewStateShareKey={view}{mode}" if mlflow_version.startswith(KNOWN_VERSIONS) else link


def experiment_tags(record: Record, experiment_id: str, run_ids: Tags, mlflow_version: str) -> Tags:
    """The saved views, and the note that links to them. `run_ids` go by the names that we gave the runs."""
    tags, links, created = {}, {}, round(record.setup.created * 1000)
    for view, state in _views(record, run_ids).items() if mlflow_version.startswith(KNOWN_VERSIONS) else ():
        saved = {"name": view.capitalize(), "createdAt": created, "state": json.dumps(state)}
        tags[f"mlflow.sharedViewState.{view}"] = json.dumps(saved)
        links[view.capitalize()] = view_link(experiment_id, mlflow_version, view)
    links = links or {"Runs": view_link(experiment_id, mlflow_version)}
    if record.current_result:
        links["Report"] = _link(f"{experiment_id}/runs/{run_ids[SUMMARY]}/artifacts/report.html")
        links["Models"] = _link(f"{experiment_id}/models")
    return tags | {NOTE_TAG: experiment_note(record, links)}


def _link(page: str) -> str:
    """Without the workflow's type, MLflow opens its pages for language models."""
    return f"#/experiments/{page}?workflowType=machine_learning"


def _views(record: Record, run_ids: Tags) -> dict[str, Json]:
    setup, leaders = record.setup, record.ranking[:LEADERS]
    complete = "tags.state = 'complete'"
    leading = ", ".join(f"'{run_ids[run_name(trial)]}'" for trial in leaders)
    reach_zero = any(min(trial.train_scores + trial.dev_scores) <= 0 for trial in leaders)
    overview = {"Bias and variance": SCATTER, "Hyperparameters": _parallel_coordinates(setup)}
    curves = {"The best trials' error by epoch": CURVES | {"scaleType": "linear" if reach_zero else "log"}}
    return {
        "leaderboard": _view(setup, complete, overview),
        "charts": _view(setup, "tags.state != 'diverged' and tags.state != 'failed'", overview),
        "curves": _view(setup, f"attributes.run_id IN ({leading})" if leaders else complete, curves),
    }


def _view(setup: Setup, run_filter: str, charts: dict[str, Json]) -> Json:
    widths = {"attributes.`Run Name`": 110, "runDateAndNestInfo": 135, "tags.`diagnosis`": 160}
    widths |= {DEV_ERROR: 100, "metrics.`train_error`": 100}
    widths |= {f"params.`{key}`": max(80, 28 + 6 * len(key)) for key in _shown_keys(setup)}
    widths |= {"duration": 80, "tags.`advice`": 800}
    section = {
        "display": True,
        "isReordered": True,
        "columns": 1,
        "cardHeight": 400 if len(charts) > 1 else 500,
    }
    card = {"deleted": False, "isGenerated": False, "runsCountToCompare": 1000}
    return {
        "searchFilter": f"{run_filter} and tags.{STUDY_TAG} = '{setup.id}'",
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
        "selectedParams": [f"log10_{key}" if key in logs else key for key in _shown_keys(setup)],
        "selectedMetrics": ["dev_error"],
        "showAllRuns": True,
    }


def _shown_keys(setup: Setup) -> list[str]:
    return setup.searched or list(setup.space)
