"""Keeps our tags up to date without overwriting what a person wrote.

Each run and experiment holds checksums of the text that we last wrote. Only matching text is replaced.
"""

import json
import re
from zlib import crc32

Tags = dict[str, str]

STUDY_TAG, TRIAL_TAG, NOTE_TAG = "study_id", "trial", "mlflow.note.content"
# MLflow's pages hide tags that start with "mlflow.", so nobody edits these.
OWNER_TAG = "mlflow.sweeps.owner"
CHECKSUMS_TAG, PENDING_TAG = "mlflow.sweeps.checksums", "mlflow.sweeps.pending"
MAX_NOTE_LENGTH = 5000  # a team's server may be as old as MLflow 3.1, which cuts a longer one

# nn-sweeps 0.1 stored one checksum of all of a run's tags, in this order, and none for an experiment.
OLD_CHECKSUM_TAG = "mlflow.sweeps.stamp"
OLD_KEYS = [STUDY_TAG, TRIAL_TAG, "data_fingerprint", "state", "diagnosis", "advice", NOTE_TAG]
OLD_KEYS += ["mlflow.runColor", "mlflow.parentRunId"]
OLD_TEXT = {
    "diagnosis": r"good_fit|high_\w+|diverged",
    "advice": r"^(Dev error|Train error|Nothing beats) .*",
    "mlflow.runColor": "#(009e73|0072b2|e69f00|cc79a7|d55e00)",
    "mlflow.sharedViewState": r".*tags\.study_id = .*",
    NOTE_TAG: r"\[Leaderboard\]\(#.* · (No trial has finished yet|None of .*? is complete"
    r"|Of .*? best: dev .*?\d(\. Final model: expected .*?\d)?)\.(?!\d)",
}


def tag_updates(current: Tags, wanted: Tags) -> Tags:
    """The tags to set, with their checksums last. In a note, a person's text around ours is kept."""
    stored, pending = (json.loads(current.get(key, "{}")) for key in (CHECKSUMS_TAG, PENDING_TAG))
    checksums = dict(stored) or {key: _checksum(text) for key, text in _old_text(current, wanted).items()}
    updates = {}
    for key, text in wanted.items():
        value = current.get(key, "")
        known = [_checksum(text), checksums.get(key, _checksum("")), pending.get(key, _checksum(text))]
        found = (_find(value, *checksum, is_note=key == NOTE_TAG) for checksum in known)
        ours = max((each for each in found if each is not None), key=len, default=None)
        if ours is not None and (ours == value or len(value) - len(ours) + len(text) <= MAX_NOTE_LENGTH):
            checksums[key] = _checksum(text)
            if ours != text:
                updates[key] = value.replace(ours, text, 1)
    return updates | {CHECKSUMS_TAG: json.dumps(checksums)} if updates or checksums != stored else {}


def _checksum(text: str) -> list[int]:
    return [len(text), crc32(text.encode())]


def _find(value: str, length: int, crc: int, *, is_note: bool) -> str | None:
    """The text with this checksum, if it is the whole value or a part of a note."""
    starts = range(len(value) - length + 1) if is_note and length else ()
    parts = (value[start : start + length] for start in starts) if starts else (value,)
    return next((part for part in parts if _checksum(part) == [length, crc]), None)


def _old_text(current: Tags, wanted: Tags) -> Tags:
    """What nn-sweeps 0.1 wrote: all tags if their checksum holds, or else those that read like its text."""
    keys = (*OLD_KEYS, *(key for key in wanted if key.startswith("version.")))
    tags = {key: current[key] for key in keys if key in current}
    if current.get(OLD_CHECKSUM_TAG) == f"{crc32(repr(tags).encode()):08x}":
        return tags
    return {
        key: match[0]
        for prefix, pattern in OLD_TEXT.items()
        for key, value in current.items()
        if key.startswith(prefix) and (match := re.search(pattern, value))
    }
