from hypothesis import given, settings
from hypothesis import strategies as st

from sweeps.tracking.tags import CHECKSUMS_TAG, MAX_NOTE_LENGTH, NOTE_TAG, PENDING_TAG, tag_updates

ours = st.integers(0, 999).map(lambda error: f"Dev error {error}.")
theirs = st.text("xyz é\n", max_size=20)


def updated(tags, wanted):
    return tags | tag_updates(tags, wanted)


@settings(derandomize=True)
@given(st.lists(ours, min_size=1, max_size=4), theirs, theirs)
def test_our_part_of_a_note_is_renewed_and_the_text_around_it_stays(texts, before, after):
    tags = updated({}, {NOTE_TAG: texts[0]})
    tags[NOTE_TAG] = before + tags[NOTE_TAG] + after
    for text in texts:
        tags = updated(tags, {NOTE_TAG: text})
        assert tags[NOTE_TAG] == before + text + after
        assert not tag_updates(tags, {NOTE_TAG: text})


def test_what_a_person_replaced_or_removed_stays_so():
    tags = updated({}, {NOTE_TAG: "a.", "color": "red", "advice": "a", "diagnosis": "a"})
    tags |= {NOTE_TAG: "Mine", "color": "dark red"}
    del tags["advice"]
    for text in ("b.", "c."):
        tags = updated(tags, dict.fromkeys([NOTE_TAG, "color", "advice", "diagnosis"], text))
    del tags[CHECKSUMS_TAG]
    assert tags == {NOTE_TAG: "Mine", "color": "dark red", "diagnosis": "c."}


def test_a_full_note_is_not_pushed_past_the_limit():
    tags = updated({}, {NOTE_TAG: "a."})
    tags[NOTE_TAG] = tags[NOTE_TAG].ljust(MAX_NOTE_LENGTH, "x")
    assert updated(tags, {NOTE_TAG: "longer."}) == tags


def test_text_whose_checksum_was_not_stored_before_a_kill_is_still_ours():
    tags = updated({}, {NOTE_TAG: "a."})
    tags |= {PENDING_TAG: tag_updates(tags, {NOTE_TAG: "b."})[CHECKSUMS_TAG], NOTE_TAG: "b."}
    assert updated(tags, {NOTE_TAG: "c."})[NOTE_TAG] == "c."
