"""The notes of runs and of the experiment, which MLflow shows as Markdown."""

import re

from sweeps.diagnosis.verdict import VERDICT_NAMES, Diagnosis, Verdict
from sweeps.formatting import format_number, pluralize
from sweeps.report.summary import describe_end, study_metric
from sweeps.store.record import Record, Trial
from sweeps.tracking.tags import MAX_NOTE_LENGTH


def trial_note(trial: Trial, verdict: Verdict, folds: int) -> str:
    end = f"It was {describe_end(trial, folds)}, so its errors cannot be compared with complete trials'."
    return _join_paragraphs(
        [*[end] * (trial.state == "pruned"), _verdict_sentence(verdict), *verdict.symptoms]
    )


def result_note(record: Record) -> str:
    diagnosis = Diagnosis(record)
    if not record.best:
        return _join_paragraphs([_result_sentence(record), *diagnosis.findings()])
    verdict = diagnosis.against_guessing(), _verdict_sentence(diagnosis.verdict(record.best))
    return _join_paragraphs([*verdict, _result_sentence(record), *diagnosis.findings()])


def experiment_note(record: Record, links: dict[str, str]) -> str:
    """One paragraph, as MLflow folds away all but a note's first lines."""
    return " · ".join(
        [*(f"[{title}]({link})" for title, link in links.items()), escape_markdown(_result_sentence(record))]
    )


def escape_markdown(text: str) -> str:
    """Markdown that shows `text` as it is. An underscore within a word means nothing there."""
    special = r"[\\`*\[\]<>&~|#@\n]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\."
    return re.sub(special, lambda match: f"&#{ord(match[0])};", text)


def _verdict_sentence(verdict: Verdict) -> str:
    return f"{VERDICT_NAMES[verdict.label].capitalize()}. {verdict.advice}"


def _result_sentence(record: Record) -> str:
    setup, best, result = record.setup, record.best, record.current_result
    trials = pluralize(len(record.trials), "trial")
    if not best:
        return f"None of {trials} is complete." if record.trials else "No trial has finished yet."
    metric = study_metric(setup)
    name, dev = metric.score_name or metric.label, format_number(metric.shown(best.dev_error))
    text = f"Of {trials}, trial {best.number} predicts {setup.table.target[:80]} best: dev {name} {dev}."
    if not result:
        return f"{text} The run has not ended."
    test = "" if result.test_error is None else f", test {format_number(metric.shown(result.test_error))}"
    return (
        f"{text} Model {result.version}: expected {format_number(metric.shown(result.expected_error))}{test}."
    )


def _join_paragraphs(lines: list[str]) -> str:
    return "\n\n".join(escape_markdown(line.strip()) for line in lines)[:MAX_NOTE_LENGTH]
