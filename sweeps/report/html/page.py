"""The report: what goes on the page. page.html.jinja lays it out."""

from collections import Counter
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from sweeps.data.arrays import Dataset
from sweeps.evaluate.comparison import tied_with_best
from sweeps.evaluate.diagnosis import COLOURS, WORDS, Diagnosis
from sweeps.evaluate.importance import importance
from sweeps.evaluate.metrics import METRICS
from sweeps.evaluate.record import Record
from sweeps.model.assembly import Assembly
from sweeps.report.html.chart import Figure
from sweeps.report.html.plane import plane_figures
from sweeps.report.html.predictions import held_out, prediction_figures
from sweeps.report.html.search import SearchFigures
from sweeps.report.words import command, counted, number, setting

LEADERS, MOST_ROWS = 10, 2000  # of the leaderboard: in view, and in all

TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).parent),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters |= {"number": number, "setting": setting, "counted": counted}
TEMPLATES.globals |= {"WORDS": WORDS, "COLOURS": COLOURS, "command": command}


class Score(NamedTuple):
    name: str
    error: float
    note: str


def report_page(record: Record, data: Dataset, assembly: Assembly | None) -> str:
    """`assembly` is None if there is no model."""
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
        scores=_scores(record, diagnosis, assembly),
        judged=record.best or (record.trials[-1] if record.trials else None),
        findings=diagnosis.findings(),
        search=search,
        importance=result.importance if result else importance(record),
        leaders=rows[:LEADERS],
        others=rows[LEADERS:],
        tied=tied_with_best(record),
        members=assembly.model.description.members if assembly else (),
        predictions=_model_figures(data, assembly) if assembly else [],
    )


def _scores(record: Record, diagnosis: Diagnosis, assembly: Assembly | None) -> list[Score]:
    result, best, scores = record.current_result, record.best, []
    if model := result or assembly:
        low, high = map(number, model.interval)
        scores.append(Score("Expected error", model.expected_error, f"95%: {low} to {high}"))
    if result and result.test_error is not None:
        rows, looks = counted(record.setup.test_rows, "sealed row"), counted(result.test_looks, "look")
        scores.append(Score("Test error", result.test_error, f"{rows}, {looks}"))
    if best:
        scores.append(Score("Best single trial", best.dev_error, f"dev error of trial {best.number}"))
    return [*scores, Score("A constant", diagnosis.constant, "ignores every feature")]


def _model_figures(data: Dataset, assembly: Assembly) -> list[Figure]:
    held, model = held_out(assembly, data), assembly.model
    return [*prediction_figures(held, model.description.table), *plane_figures(held, data, model)]
