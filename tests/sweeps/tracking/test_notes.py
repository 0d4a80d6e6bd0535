import html

import pytest
from markdown_it import MarkdownIt

from sweeps.tracking.notes import escape_markdown, experiment_note, result_note


@pytest.mark.parametrize(
    "text",
    [
        "<b>x</b>",
        "![x](y.png)",
        "[x](y)",
        "**x** _y_ `z` ~~w~~",
        "a\n\n# b",
        "&amp; \\",
        "http://127.0.0.1/x",
    ],
)
def test_users_text_stays_text(text):
    rendered = MarkdownIt().enable("strikethrough").render(escape_markdown(text))
    inner = rendered.strip().removeprefix("<p>").removesuffix("</p>")
    assert "<" not in inner
    assert html.unescape(inner) == text


def test_keys_stay_readable():
    assert escape_markdown("Set learning_rate = 0.01.") == "Set learning_rate = 0.01."


def test_the_experiments_note_has_the_result_and_the_links(make_record):
    record = make_record(target="<img src=x>")
    note = experiment_note(record, {"Charts": "#/charts"})
    assert "[Charts](#/charts)" in note
    assert f"rial {record.best.number} " in note
    assert "<img" not in note + result_note(record)
