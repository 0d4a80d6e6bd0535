"""The report: one HTML page that works offline. page.html.jinja lays it out."""

from base64 import b64encode
from datetime import UTC, datetime
from functools import cache
from hashlib import sha256
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from plotly.offline import get_plotlyjs

from sweeps.analysis.training import Training
from sweeps.data.dataset import Dataset
from sweeps.diagnosis.verdict import VERDICT_COLORS, VERDICT_NAMES, Diagnosis
from sweeps.evaluate.comparison import leaderboard_marks
from sweeps.evaluate.metrics import METRICS, Metric
from sweeps.evaluate.usual_metrics import LABELS, format_metric
from sweeps.files import write_text
from sweeps.formatting import format_command, format_network, format_number, join_words, pluralize
from sweeps.model.model import Model, load_model
from sweeps.report.html.model import describe_columns, describe_model
from sweeps.report.html.search import SearchFigures
from sweeps.report.summary import describe_end, study_metric
from sweeps.report.terminal import describe_study
from sweeps.store.analyses import Analysis, load_analyses
from sweeps.store.folder import StudyFolder
from sweeps.store.record import Record

VISIBLE_TRIALS, MAX_TRIALS = 10, 2000  # in the leaderboard
FOLDER = Path(__file__).parent
EXPLANATIONS = {
    "good_fit": "The best network fits well.",
    "high_bias": "The best network underfits: it does not fit even the rows that it learned from.",
    "high_variance": "The best network does better on the rows that it learned from than on others.",
    "high_bias_and_variance": "The best network underfits, and does worse still on new rows.",
}


def write_report(
    folder: StudyFolder, record: Record, out: Path, model: Model | None = None, data: Dataset | None = None
) -> None:
    """Of the record's latest model or else its trials so far.

    A run passes the `model` that it has just made and its `data`. It has no time left to explain that model.
    """
    training, result, has_time = Training(folder, record, data), record.result, model is None
    if not model and record.best:
        is_stored = result and result.version in folder.model_versions()
        model = (
            load_model(folder.model_version(result.version))
            if result and is_stored
            else training.model_so_far()
        )
    if model and not model.stored_statistics:
        model = training.with_statistics(model)
    write_text(out, _render(folder, record, model, training, has_time=has_time))


def _render(
    folder: StudyFolder, record: Record, model: Model | None, training: Training, *, has_time: bool
) -> str:
    setup, diagnosis, metric = record.setup, Diagnosis(record), study_metric(record.setup)
    analyses, (script, script_hash) = list(load_analyses(folder)), _script()
    judged, others = (
        record.best or next(reversed(record.trials), None),
        record.ranking[VISIBLE_TRIALS:MAX_TRIALS],
    )
    stopped = [trial for trial in record.trials if trial.state != "complete"]
    return (
        _templates(metric)
        .get_template("page.html.jinja")
        .render(
            record=record,
            setup=setup,
            result=record.result,
            table=model.metadata.table if model else setup.table,
            model=model and describe_model(model, training, record.result),
            columns=model and describe_columns(model, training, record.result, analyses, has_time=has_time),
            evaluations=sorted(
                (each for each in analyses if each.kind == "evaluate"), key=lambda each: each.created
            ),
            score_name=metric.score_name or metric.label,
            described=describe_study(record),
            verdict=judged and diagnosis.verdict(judged),
            against_guessing=diagnosis.against_guessing(),
            findings=diagnosis.findings(),
            search=SearchFigures(record, diagnosis),
            others=others,
            stopped=stopped[: MAX_TRIALS - len(others)],
            marks=leaderboard_marks(record),
            script=script,
            script_hash=script_hash,
        )
    )


@cache
def _script() -> tuple[str, str]:
    """With the hash by which the page allows it, and no other script, to run."""
    script = f"{get_plotlyjs()};\n{(FOLDER / 'page.js').read_text(encoding='utf-8')}"
    return script, f"sha256-{b64encode(sha256(script.encode()).digest()).decode()}"


def _describe_evaluation(analysis: Analysis) -> str:
    found, metric = analysis.result, METRICS[analysis.result["metric"]]
    parts = (
        []
        if found["error"] is None
        else [f"{metric.score_name or metric.label} {format_number(metric.shown(found['error']))}"]
    )
    parts += ["worse than expected"] * bool(found["worse_than_expected"])
    drifted = [each["column"] for each in found["drift"]]
    parts.append(
        f"drift in {join_words(drifted[:5] + ['more'] * bool(drifted[5:]))}" if drifted else "no drift"
    )
    return f"On {analysis.table or 'new rows'} ({pluralize(found['rows'], 'row')}): {'; '.join(parts)}."


def _templates(metric: Metric) -> Environment:
    templates = Environment(
        loader=FileSystemLoader(FOLDER),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {
        "separators": (",", ":"),
        "ensure_ascii": False,
        "allow_nan": False,
    }
    templates.filters.update(
        number=format_number,
        shown=lambda error: None if error is None else max(0, metric.shown(error)),
        pluralize=pluralize,
        percent=lambda share, digits=1: f"{share:.{digits}%}",
        day=lambda seconds: datetime.fromtimestamp(seconds, UTC).date(),
        explained=EXPLANATIONS.__getitem__,
        describe_evaluation=_describe_evaluation,
    )
    templates.globals.update(
        VERDICT_NAMES=VERDICT_NAMES,
        VERDICT_COLORS=VERDICT_COLORS,
        METRIC_LABELS=LABELS,
        VISIBLE_TRIALS=VISIBLE_TRIALS,
        command=format_command,
        describe_end=describe_end,
        format_metric=format_metric,
        format_network=format_network,
    )
    return templates
