"""A study, and a run's progress, in a notebook."""

from collections.abc import Iterable
from html import escape

lazy from IPython.display import DisplayHandle

from sweeps.diagnosis.verdict import Diagnosis
from sweeps.report.terminal import LEADERBOARD_HEADERS, describe_study, leaderboard_cells, result_rows
from sweeps.store.record import Record

SHOWN_TRIALS = 10
PLAIN_TEXT = 'class="tex2jax_ignore mathjax_ignore"'  # or two dollar signs in a label would make a formula
LEFT = 'style="text-align: left; vertical-align: top; white-space: pre-wrap"'


def study_html(record: Record) -> str:
    parts = [f"<p><b>{escape(record.setup.name)}</b>: {escape(describe_study(record))}</p>"]
    if record.best:
        diagnosis = Diagnosis(record)
        results = (
            f"<tr><th {LEFT}>{escape(label)}</th><td {LEFT}>{escape(str(text))}</td></tr>"
            for label, text in result_rows(record, diagnosis)
        )
        trials = (_row("td", cells) for cells in leaderboard_cells(record, diagnosis, SHOWN_TRIALS))
        parts.append(f"<table>{''.join(results)}</table>")
        parts.append(
            f"<table><thead>{_row('th', LEADERBOARD_HEADERS)}</thead><tbody>{''.join(trials)}</tbody></table>"
        )
    return f"<div {PLAIN_TEXT}>{''.join(parts)}</div>"


class ProgressLine:
    """One output that is updated in place. It needs no widgets."""

    def __init__(self) -> None:
        self._handle = DisplayHandle()
        self._handle.display(self._content(0, "training the first trial"), raw=True)

    def update(self, share: float, text: str) -> None:
        self._handle.update(self._content(share, text), raw=True)

    def _content(self, share: float, text: str) -> dict[str, str]:
        bar = f'<progress value="{share:.3f}" max="1"></progress>'
        return {"text/html": f"<div {PLAIN_TEXT}>{bar} {escape(text)}</div>", "text/plain": text}


def _row(tag: str, cells: Iterable[object]) -> str:
    return f"<tr>{''.join(f'<{tag}>{escape(str(cell))}</{tag}>' for cell in cells)}</tr>"
