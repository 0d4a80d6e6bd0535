"""Writing the record into Optuna's tables, one transaction at a time.

`Study.add_trial` writes the same rows, but asks the database about each parameter first. That would be
most of the coordinator's time.
"""

from contextlib import ExitStack
from datetime import UTC, datetime
from typing import Any

from optuna.distributions import distribution_to_json
from sqlalchemy import text

from sweeps.files import write_text
from sweeps.store.database import TRIAL_KEY, Storage
from sweeps.store.optuna_trials import distributions, frozen, widened
from sweeps.store.record import Setup, Stored, Trial

STUDY = text("SELECT study_id FROM studies WHERE study_name = :name")
SET_ATTRIBUTE = text("""
    INSERT INTO study_user_attributes (study_id, key, value_json) VALUES (:study, :key, :value)
    ON CONFLICT (study_id, key) DO UPDATE SET value_json = excluded.value_json
""")
ADD_TRIAL = text("""
    INSERT INTO trials (study_id, number, state, datetime_start, datetime_complete)
    VALUES (:study, :number, :state, :started, :finished) RETURNING trial_id
""")


class Writer:
    def __init__(self, storage: Storage, setup: Setup) -> None:
        self._storage, self._searched, self._open = storage, distributions(setup), ExitStack()
        self._link = self._open.enter_context(storage.connect())
        with storage.explained(), self._link.begin():
            self._study = self._link.execute(STUDY, {"name": setup.name}).scalar_one()
        if storage.on_server:
            write_text(storage.folder.storage_address, f"{storage}\n")

    def add(self, trial: Trial) -> None:
        theirs = frozen(trial, widened(self._searched, trial), trial.dev_scores)
        rows: dict[str, list[dict[str, Any]]] = {
            "trial_user_attributes": [{"key": TRIAL_KEY, "value_json": trial.model_dump_json()}],
            "trial_values": [
                {"objective": 0, "value": value, "value_type": "FINITE"} for value in theirs.values or ()
            ],
            "trial_intermediate_values": [
                {"step": fold, "intermediate_value": score, "intermediate_value_type": "FINITE"}
                for fold, score in theirs.intermediate_values.items()
            ],
            "trial_params": [
                {
                    "param_name": key,
                    "param_value": distribution.to_internal_repr(theirs.params[key]),
                    "distribution_json": distribution_to_json(distribution),
                }
                for key, distribution in theirs.distributions.items()
            ],
        }
        head = {"study": self._study, "number": trial.number, "state": theirs.state.name}
        head |= {"started": _utc(trial.started), "finished": _utc(trial.finished)}
        with self._storage.explained(), self._link.begin():
            key = {"trial_id": self._link.execute(ADD_TRIAL, head).scalar_one()}
            for table, each in rows.items():
                self._insert(table, [key | row for row in each])

    def set(self, key: str, value: Stored) -> None:
        """Stores one of the record's other parts: setup, reference or result."""
        with self._storage.explained(), self._link.begin():
            self._link.execute(
                SET_ATTRIBUTE, {"study": self._study, "key": key, "value": value.model_dump_json()}
            )

    def close(self) -> None:
        self._open.close()

    def _insert(self, table: str, rows: list[dict[str, Any]]) -> None:
        if rows:
            columns, places = ", ".join(rows[0]), ", ".join(f":{column}" for column in rows[0])
            self._link.execute(text(f"INSERT INTO {table} ({columns}) VALUES ({places})"), rows)


def _utc(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).strftime("%Y-%m-%d %H:%M:%S.%f")
