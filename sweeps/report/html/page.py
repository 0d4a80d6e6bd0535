"""The report: what goes on the page. page.html.jinja lays it out."""

from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from sweeps.data.dataset import Dataset
from sweeps.diagnosis.verdict import VERDICT_COLORS, VERDICT_NAMES, Diagnosis
from sweeps.evaluate.comparison import tied_with_best
from sweeps.evaluate.metrics import METRICS
from sweeps.formatting import format_command, format_number, format_param, pluralize
from sweeps.model.build import BuiltModel
from sweeps.report.html.plane import plane_figures
from sweeps.report.html.predictions import held_out, prediction_figures
from sweeps.report.html.search import SearchFigures
from sweeps.store.record import Record

VISIBLE_ROWS, MAX_ROWS = 10, 2000  # of the leaderboard

TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).parent),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters.update(number=format_number, param=format_param, pluralize=pluralize)
TEMPLATES.globals.update(VERDICT_NAMES=VERDICT_NAMES, VERDICT_COLORS=VERDICT_COLORS, command=format_command)


def report_page(record: Record, data: Dataset, built: BuiltModel | None) -> str:
    """The study as one self-contained HTML page. `built` is None if there is no model."""
    setup, result, diagnosis = record.setup, record.current_result, Diagnosis(record)
    rows = sorted(record.trials, key=lambda trial: (trial.state != "complete", trial.dev_error))[:MAX_ROWS]
    figures = []
    if built:
        held = held_out(built, data)
        figures = [*prediction_figures(held, setup.table), *plane_figures(held, data, built.model)]
    return TEMPLATES.get_template("page.html.jinja").render(
        record=record,
        setup=setup,
        rows=len(data.y),
        metric=METRICS[setup.metric].label,
        day=datetime.fromtimestamp(setup.created, UTC).date(),
        states=Counter(trial.state for trial in record.trials),
        scores=_scores(record, diagnosis.constant, built),
        judged=record.best or (record.trials[-1] if record.trials else None),
        findings=diagnosis.findings(),
        search=SearchFigures(record, diagnosis),
        importance=result.importance if result else {},
        leaders=rows[:VISIBLE_ROWS],
        others=rows[VISIBLE_ROWS:],
        tied=tied_with_best(record),
        members=built.model.metadata.members if built else (),
        predictions=figures,
    )


def _scores(record: Record, constant: float, built: BuiltModel | None) -> Iterator[tuple[str, float, str]]:
    """The errors at the top of the page, each with its name and a note."""
    result, best = record.current_result, record.best
    if model := result or built:
        low, high = map(format_number, model.interval)
        yield "Expected error", model.expected_error, f"95%: {low} to {high}"
    if result and result.test_error is not None:
        rows, looks = pluralize(record.setup.test_rows, "held-out row"), pluralize(result.test_looks, "look")
        yield "Test error", result.test_error, f"{rows}, {looks}"
    if best:
        yield "Best single trial", best.dev_error, f"dev error of trial {best.number}"
    yield "A constant", constant, "ignores every feature"
