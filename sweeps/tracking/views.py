"""The prepared leaderboard and charts. Their format is internal to MLflow, so a browser test guards it."""

import json
from typing import Any

from sweeps.evaluate.record import Record, Setup
from sweeps.tracking.notes import NOTE_TAG, experiment_note
from sweeps.tracking.runs import log_scaled
from sweeps.tracking.values import STUDY_TAG, Tags

LEADERS = 3  # whose curves share a chart


def view_link(experiment_id: str, view: str = "leaderboard") -> str:
    mode = "" if view == "leaderboard" else "&compareRunsMode=CHART"
    return f"#/experiments/{experiment_id}/runs?workflowType=machine_learning&viewStateShareKey={view}{mode}"


def experiment_tags(record: Record, experiment_id: str, summary_id: str) -> Tags:
    views = _views(record)
    links = {view.capitalize(): view_link(experiment_id, view) for view in views}
    links["Report and model"] = (
        f"#/experiments/{experiment_id}/runs/{summary_id}/artifacts?workflowType=machine_learning"
    )
    tags = {NOTE_TAG: experiment_note(record, links)}
    for view, state in views.items():
        saved = {
            "name": view.capitalize(),
            "createdAt": round(record.setup.created * 1000),
            "state": json.dumps(state),
        }
        tags[f"mlflow.sharedViewState.{view}"] = json.dumps(saved)
    return tags


def _views(record: Record) -> dict[str, dict[str, Any]]:
    setup = record.setup
    complete = f"tags.state = 'complete' and tags.{STUDY_TAG} = '{setup.id}'"
    leaders = complete
    if record.ranking:
        leaders = f"metrics.dev_error <= {record.ranking[:LEADERS][-1].dev_error!r} and {complete}"
    scatter = {"type": "SCATTER", "xaxis": _axis("train_error"), "yaxis": _axis("dev_error")}
    logs = log_scaled(setup)
    parallel = {
        "type": "PARALLEL",
        "selectedParams": [f"log10_{key}" if key in logs else key for key in setup.searched],
        "selectedMetrics": ["dev_error"],
        "showAllRuns": True,
    }
    curves = {
        "type": "LINE",
        "metricKey": "dev_curve",
        "selectedMetricKeys": ["train_curve", "dev_curve"],
        "xAxisKey": "step",
        "scaleType": "linear",
        "xAxisScaleType": "linear",
        "lineSmoothness": 0,
        "yAxisKey": "metric",
        "yAxisExpressions": [],
        "range": {},
    }
    scored = f"metrics.dev_error >= 0 and tags.{STUDY_TAG} = '{setup.id}'"
    overview = {"Train error against dev error": scatter, "Hyperparameters": parallel}
    return {
        "leaderboard": _view(setup, complete, overview),
        "charts": _view(setup, scored, overview),
        "curves": _view(setup, leaders, {"Learning curves of the best trials": curves}),
    }


def _view(setup: Setup, wanted: str, charts: dict[str, dict[str, Any]]) -> dict[str, Any]:
    columns = ["metrics.`dev_error`", "metrics.`train_error`", "tags.`diagnosis`"]
    section = {"display": True, "isReordered": True, "columns": 1, "cardHeight": 360}
    chart = {"deleted": False, "isGenerated": False, "runsCountToCompare": 1000}
    return {
        "searchFilter": wanted,
        "orderByKey": "metrics.`dev_error`",
        "orderByAsc": True,
        "selectedColumns": columns + [f"params.`{key}`" for key in setup.searched],
        "runsHiddenMode": "SHOW_ALL",
        "isAccordionReordered": True,
        "compareRunSections": [
            section | {"uuid": f"section-{k}", "name": title} for k, title in enumerate(charts)
        ],
        "compareRunCharts": [
            chart | {"uuid": f"chart-{k}", "metricSectionId": f"section-{k}"} | each
            for k, each in enumerate(charts.values())
        ],
    }


def _axis(metric: str) -> dict[str, str]:
    return {"key": metric, "type": "METRIC"}
