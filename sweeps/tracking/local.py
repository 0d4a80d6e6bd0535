"""The sink for mlruns/. It writes MLflow's tables itself, as importing MLflow can outlast a study."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote
from uuid import NAMESPACE_OID, uuid5

from sweeps.files import atomic_write
from sweeps.tracking.artifacts import DRAFTS, write_files
from sweeps.tracking.template import empty_store, known_revision, revision
from sweeps.tracking.values import (
    STAMP_TAG,
    STUDY_TAG,
    SUMMARY,
    TRIAL_TAG,
    Experiment,
    Held,
    Run,
    Tags,
    TrackingError,
    run_key,
)

ADD_EXPERIMENT = """
    INSERT INTO experiments (experiment_id, name, lifecycle_stage, creation_time, last_update_time)
    VALUES (:id, :name, 'active', :created, :created)
    ON CONFLICT (workspace, name) DO UPDATE SET lifecycle_stage = 'active' WHERE lifecycle_stage != 'active'
"""
MEND_EXPERIMENTS = """
    UPDATE experiments SET artifact_location = :home || experiment_id
    WHERE artifact_location IS NULL
    OR artifact_location LIKE 'file:%/mlruns/' || experiment_id
    AND artifact_location != :home || experiment_id
"""
# Runs of an earlier study of this name go to MLflow's bin, and this study's come out of it.
MEND_RUNS = f"""
    UPDATE runs SET
        lifecycle_stage = stage,
        deleted_time = iif(stage = 'deleted', coalesce(deleted_time, :created), NULL),
        artifact_uri = uri
    FROM (
        SELECT run_uuid AS id, iif(value = :study_id, 'active', 'deleted') AS stage,
            :home || :id || '/' || run_uuid || '/artifacts' AS uri
        FROM tags WHERE key = '{STUDY_TAG}'
        AND EXISTS (SELECT 1 FROM tags AS own WHERE own.run_uuid = tags.run_uuid AND key = '{STAMP_TAG}')
    )
    WHERE run_uuid = id AND experiment_id = :id AND (lifecycle_stage != stage OR artifact_uri != uri)
"""
HELD = f"""
    SELECT coalesce(trial.value, '{SUMMARY}'), runs.run_uuid, stamp.value FROM runs
    JOIN tags AS stamp ON stamp.run_uuid = runs.run_uuid AND stamp.key = '{STAMP_TAG}'
    LEFT JOIN tags AS trial ON trial.run_uuid = runs.run_uuid AND trial.key = '{TRIAL_TAG}'
    WHERE experiment_id = :id AND lifecycle_stage = 'active'
"""
SET_RUN = """
    REPLACE INTO runs (
        run_uuid, experiment_id, name, status, start_time, end_time, artifact_uri,
        lifecycle_stage, user_id, source_type, source_name, entry_point_name, source_version
    ) VALUES (?, ?, ?, ?, ?, ?, ?, 'active', 'unknown', 'UNKNOWN', '', '', '')
"""
SET_POINT = "REPLACE INTO {} (run_uuid, timestamp, key, value, step, is_nan) VALUES (?, ?, ?, ?, ?, 0)"
SET_PAIR = "REPLACE INTO {} (run_uuid, key, value) VALUES (?, ?, ?)"


class LocalStore(NamedTuple):
    folder: Path

    @classmethod
    def of(cls, project: Path) -> "LocalStore":
        return cls(project.absolute() / "mlruns")

    def __str__(self) -> str:
        return str(self.database)

    @property
    def database(self) -> Path:
        return self.folder / "mlflow.db"

    @property
    def uri(self) -> str:
        return f"sqlite:///{quote(str(self.database))}"

    @property
    def _home(self) -> str:
        """MLflow stores where artifacts are as absolute addresses, which go stale when the project moves."""
        return f"{self.folder.as_uri()}/"

    def warm_up(self) -> None:
        known_revision()

    def survey(self, experiment: Experiment) -> tuple[str, dict[str, Held]]:
        self._create()
        values = experiment._asdict() | {"home": self._home}
        with self._transaction() as link:
            link.execute(ADD_EXPERIMENT, values | {"id": 0, "name": "Default"})  # MLflow counts on this one
            link.execute(ADD_EXPERIMENT, values | {"id": None})
            link.execute(MEND_EXPERIMENTS, values)
            found = link.execute("SELECT experiment_id FROM experiments WHERE name = :name", values)
            values["id"] = found.fetchone()[0]
            link.execute(MEND_RUNS, values)
            return str(values["id"]), {key: Held(*held) for key, *held in link.execute(HELD, values)}

    def write(self, experiment_id: str, runs: Sequence[Run]) -> list[str]:
        ids = [uuid5(NAMESPACE_OID, f"{run.tags[STUDY_TAG]}/{run_key(run.tags)}").hex for run in runs]
        with self._transaction() as link:
            for run_id, run in zip(ids, runs, strict=True):
                if run.files:
                    write_files(self.folder / experiment_id / run_id / "artifacts", run.files)
                ended = None if run.status == "RUNNING" else run.ended
                artifacts = f"{self._home}{experiment_id}/{run_id}/artifacts"
                link.execute(
                    SET_RUN, (run_id, experiment_id, run.name, run.status, run.started, ended, artifacts)
                )
                latest = {point.key: point for point in run.points}.values()
                for table, points in (("metrics", run.points), ("latest_metrics", latest)):
                    link.executemany(SET_POINT.format(table), [(run_id, run.ended, *each) for each in points])
                _set_pairs(link, "params", run_id, run.params)
                _set_pairs(link, "tags", run_id, run.tags | {"mlflow.runName": run.name})
        return ids

    def retag(self, runs: dict[str, Tags]) -> None:
        with self._transaction() as link:
            for run_id, tags in runs.items():
                _set_pairs(link, "tags", run_id, tags)

    def annotate(self, experiment_id: str, tags: Tags) -> None:
        with self._transaction() as link:
            link.executemany(
                "REPLACE INTO experiment_tags (experiment_id, key, value) VALUES (?, ?, ?)",
                [(experiment_id, *pair) for pair in tags.items()],
            )

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        # Only a survey creates the store: elsewhere, a missing one must fail, as the ids in hand are void.
        address = f"{self.database.as_uri()}?mode=rw"
        try:
            with closing(sqlite3.connect(address, uri=True, timeout=20)) as link, link:
                link.execute("PRAGMA foreign_keys = ON")
                link.execute("BEGIN IMMEDIATE")
                if revision(link) != known_revision():
                    raise TrackingError(
                        "another version of MLflow made it. Run `mlflow db upgrade` on it, or delete mlruns/"
                    )
                yield link
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorname.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
                raise TrackingError("it is damaged. Delete mlruns/") from error
            raise TrackingError(f"{error}. Check the free disk space and that mlruns/ is writable") from error

    def _create(self) -> None:
        if self.database.exists():
            return
        from filelock import FileLock

        store = empty_store()
        with FileLock(self.folder / ".lock"):
            if not self.database.exists():
                for leftover in (*self.folder.glob(DRAFTS), Path(f"{self.database}-journal")):
                    leftover.unlink(missing_ok=True)
                with atomic_write(self.database) as written:
                    written.write_bytes(store)


def _set_pairs(link: sqlite3.Connection, table: str, run_id: str, pairs: dict[str, str]) -> None:
    link.executemany(SET_PAIR.format(table), [(run_id, *pair) for pair in pairs.items()])
