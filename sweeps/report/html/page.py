"""The report: what goes on the page. page.html.jinja lays it out."""

from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from sweeps.diagnosis.verdict import VERDICT_COLORS, VERDICT_NAMES, Diagnosis
from sweeps.evaluate.comparison import leaderboard_marks
from sweeps.evaluate.metrics import Metric
from sweeps.formatting import format_command, format_number, format_param, pluralize
from sweeps.model.build import Selection
from sweeps.report.html.plane import plane_figures
from sweeps.report.html.predictions import held_out, prediction_figures
from sweeps.report.html.search import SearchFigures
from sweeps.report.summary import format_interval, study_metric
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


def report_page(record: Record, selection: Selection | None) -> str:
    """The study as one self-contained HTML page. `selection` is None if there is no model."""
    setup, result, diagnosis = record.setup, record.current_result, Diagnosis(record)
    rows = sorted(record.trials, key=lambda trial: (trial.state != "complete", trial.dev_error))[:MAX_ROWS]
    metric, figures = study_metric(setup), []
    if selection:
        held = held_out(selection)
        figures = [*prediction_figures(held, setup.table), *plane_figures(held, selection)]
    return TEMPLATES.get_template("page.html.jinja").render(
        record=record,
        setup=setup,
        rows=len(selection.data.y) if selection else setup.train_rows + setup.dev_rows + setup.test_rows,
        metric=metric,
        day=datetime.fromtimestamp(setup.created, UTC).date(),
        states=Counter(trial.state for trial in record.trials),
        scores=_scores(record, diagnosis.constant, metric),
        judged=record.best or (record.trials[-1] if record.trials else None),
        against_guessing=diagnosis.against_guessing(),
        findings=diagnosis.findings(),
        search=SearchFigures(record, diagnosis),
        importance=result.importance if result else {},
        leaders=rows[:VISIBLE_ROWS],
        others=rows[VISIBLE_ROWS:],
        marks=leaderboard_marks(record),
        members=[trial.number for trial, _ in selection.members] if selection else (),
        predictions=figures,
    )


def _scores(record: Record, constant: float, metric: Metric) -> Iterator[tuple[str, float, str]]:
    """The errors at the top of the page, each with its name and a note."""
    result, best, shown = record.current_result, record.best, metric.shown
    word = metric.score_name or "error"
    if result:
        yield f"Expected {word}", shown(result.expected_error), format_interval(metric, result)
        if result.test_error is not None:
            note = (
                f"{pluralize(record.setup.test_rows, 'held-out row')}, {pluralize(result.test_looks, 'look')}"
            )
            yield f"Test {word}", shown(result.test_error), note
    if best:
        yield "Best single trial", shown(best.dev_error), f"dev {word} of trial {best.number}"
    yield "A constant", shown(constant), "ignores every feature"
