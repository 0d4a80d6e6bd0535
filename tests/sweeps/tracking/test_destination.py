import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing

import pytest

from sweeps.errors import SweepsError
from sweeps.store.folder import StudyFolder
from sweeps.tracking.destination import Destination
from sweeps.tracking.tracker import Tracker, sync

KILLED_WHILE_CREATING = """
import os, pathlib, signal
from sweeps.tracking.destination import Destination

destination = Destination.parse(pathlib.Path(), None)
destination.prepare()
os.fsync = lambda _: signal.raise_signal(signal.SIGKILL)
destination.connect()
"""


def test_studies_start_together_after_a_kill_and_beside_an_older_stores_files(
    tmp_path, make_record, client_of, runs_of
):
    assert subprocess.run([sys.executable, "-c", KILLED_WHILE_CREATING], cwd=tmp_path).returncode == -9
    assert not (tmp_path / "mlruns/mlflow.db").exists()
    (tmp_path / "mlruns/1").mkdir()
    (tmp_path / "mlruns/1/meta.yaml").write_text("name: theirs")
    records = [make_record(2, name) for name in "abc"]
    with ExitStack() as stack:
        trackers = [
            stack.enter_context(closing(Tracker(StudyFolder(tmp_path, name), None))) for name in "abc"
        ]
        for tracker, record in zip(trackers, records, strict=True):
            tracker.update(record)
        assert not any(tracker.finish(record, 120) for tracker, record in zip(trackers, records, strict=True))
    assert all(len(runs_of(client_of(tmp_path), name)) == 3 for name in "abc")
    assert [path.name for path in (tmp_path / "mlruns/1").iterdir()] == ["meta.yaml"]


@pytest.mark.parametrize("cause", ["not a database", "mlflow db upgrade"])
def test_a_damaged_or_older_store_is_left_alone_and_nobody_is_told_to_delete_it(tmp_path, make_record, cause):
    store = tmp_path / "mlruns/mlflow.db"
    store.parent.mkdir()
    with closing(sqlite3.connect(store)) as connection:  # MLflow would add the tables that it lacks, in place
        connection.execute("CREATE TABLE earlier (id)")
    if cause == "not a database":
        store.write_text(cause * 100)
    before = store.read_bytes()
    with pytest.raises(SweepsError, match=cause) as refusal:
        sync(StudyFolder(tmp_path, "churn"), make_record())
    assert "delete" not in str(refusal.value).lower()
    assert store.read_bytes() == before


@pytest.mark.parametrize(
    "uri",
    [
        "",
        "localhost:5000",
        "ftp://a:s3cret@h",
        "http://",
        "http://a:s3cret@h:x",
        "http://a:12/s3cret@h",
        "http://[",
    ],
)
def test_a_malformed_uri_is_refused_unquoted(tmp_path, uri):
    with pytest.raises(SweepsError, match="`tracking_uri` must look like") as refusal:
        Destination.parse(tmp_path, uri)
    assert "s3cret" not in str(refusal.value)
