"""The results of `evaluate` and `explain` as runs. Their metrics also go to the model's own page."""

import re

from mlflow.entities import Metric

from sweeps.formatting import format_number, join_words
from sweeps.store.analyses import Analysis
from sweeps.tracking.notes import escape_markdown
from sweeps.tracking.runs import milliseconds
from sweeps.tracking.tags import NOTE_TAG, STUDY_TAG, Tags

MAX_NAMED_COLUMNS = 20


def analysis_key(analysis: Analysis) -> str:
    return f"{analysis.kind} {analysis.version} {analysis.key}"


def analysis_title(analysis: Analysis, study: str) -> str:
    return f"{analysis.kind} {study}@{analysis.version} {analysis.table or ''}".rstrip()[:200]


def analysis_params(analysis: Analysis) -> Tags:
    params = {"version": analysis.version, "table": analysis.table} | {
        key: analysis.result[key] for key in ("rows", "metric")
    }
    return {key: str(value) for key, value in params.items() if value is not None}


def analysis_tags(analysis: Analysis, study_id: str) -> Tags:
    found = analysis.result
    if analysis.kind == "explain":
        leaders = [
            f"{each['name'][:80]} ({format_number(each['importance'], 2)})" for each in found["columns"][:5]
        ]
        lines = [f"The error rises most without {join_words(leaders)}."]
    else:
        drifted = [each["column"][:80] for each in found["drift"][:MAX_NAMED_COLUMNS]]
        lines = ["The error is above what was expected."] if found["worse_than_expected"] else []
        lines.append(f"Drifted: {join_words(drifted)}." if drifted else "No column has drifted.")
    note = escape_markdown(" ".join([*lines, *found["warnings"][:3]]))
    return {STUDY_TAG: study_id, "analysis": analysis.kind, NOTE_TAG: note}


def analysis_metrics(analysis: Analysis, model_id: str | None) -> list[Metric]:
    found = analysis.result
    if analysis.kind == "explain":
        leaders = enumerate(found["columns"][:MAX_NAMED_COLUMNS], 1)
        values = {
            f"importance/{rank:02} {_plain(each['name'])}": each["importance"] for rank, each in leaders
        }
        model_id = None  # these would crowd the list of models
    else:
        values = {"error": found["error"], "drifted_columns": len(found["drift"])} | found["metrics"]
        values = {f"new_{key}": value for key, value in values.items() if value is not None}
    return [
        Metric(key, value, milliseconds(analysis.created), 0, model_id=model_id)
        for key, value in values.items()
    ]


def _plain(name: str) -> str:
    """MLflow refuses other characters in a metric's name."""
    return re.sub(r"[^\w\- ]", "_", name)[:100].rstrip() or "_"
