"""The report: what goes on the page. page.html.jinja lays it out."""

from collections import Counter
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from sweeps.data.dataset import Dataset
from sweeps.diagnosis.verdict import VERDICT_COLORS, VERDICT_NAMES, Diagnosis
from sweeps.evaluate.comparison import tied_with_best
from sweeps.evaluate.metrics import METRICS
from sweeps.formatting import format_command, format_number, format_param, pluralize
from sweeps.model.build import BuiltModel
from sweeps.report.html.chart import Figure
from sweeps.report.html.plane import plane_figures
from sweeps.report.html.predictions import held_out, prediction_figures
from sweeps.report.html.search import SearchFigures
from sweeps.search.importance import importance
from sweeps.store.record import Record

LEADERS, MOST_ROWS = 10, 2000  # of the leaderboard: in view, and in all

TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).parent),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters |= {"number": format_number, "setting": format_param, "counted": pluralize}
TEMPLATES.globals |= {
    "VERDICT_NAMES": VERDICT_NAMES,
    "VERDICT_COLORS": VERDICT_COLORS,
    "command": format_command,
}


class Score(NamedTuple):
    name: str
    error: float
    note: str


def report_page(record: Record, data: Dataset, built: BuiltModel | None) -> str:
    """`built` is None if there is no model."""
    setup, result, diagnosis = record.setup, record.current_result, Diagnosis(record)
    search = SearchFigures(record, diagnosis)
    unranked = sorted(
        (each for each in record.trials if each.state != "complete"), key=lambda each: each.dev_error
    )
    rows = [*record.ranking, *unranked][:MOST_ROWS]
    return TEMPLATES.get_template("page.html.jinja").render(
        record=record,
        setup=setup,
        rows=len(data.y),
        metric=METRICS[setup.metric].label,
        day=datetime.fromtimestamp(setup.created, UTC).date(),
        states=Counter(trial.state for trial in record.trials),
        scores=_scores(record, diagnosis, built),
        judged=record.best or (record.trials[-1] if record.trials else None),
        findings=diagnosis.findings(),
        search=search,
        importance=result.importance if result else importance(record),
        leaders=rows[:LEADERS],
        others=rows[LEADERS:],
        tied=tied_with_best(record),
        members=built.model.metadata.members if built else (),
        predictions=_model_figures(data, built) if built else [],
    )


def _scores(record: Record, diagnosis: Diagnosis, built: BuiltModel | None) -> list[Score]:
    result, best, scores = record.current_result, record.best, []
    if model := result or built:
        low, high = map(format_number, model.interval)
        scores.append(Score("Expected error", model.expected_error, f"95%: {low} to {high}"))
    if result and result.test_error is not None:
        rows, looks = pluralize(record.setup.test_rows, "sealed row"), pluralize(result.test_looks, "look")
        scores.append(Score("Test error", result.test_error, f"{rows}, {looks}"))
    if best:
        scores.append(Score("Best single trial", best.dev_error, f"dev error of trial {best.number}"))
    return [*scores, Score("A constant", diagnosis.constant, "ignores every feature")]


def _model_figures(data: Dataset, built: BuiltModel) -> list[Figure]:
    held, model = held_out(built, data), built.model
    return [*prediction_figures(held, model.metadata.table), *plane_figures(held, data, model)]
