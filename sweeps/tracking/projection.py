"""Works out what MLflow lacks of a study, and logs it. All of it is harmless to repeat after a kill."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from uuid import uuid4

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import LoggedModel, Metric, Param, Run, RunTag, ViewType
from mlflow.store.entities import PagedList

from sweeps.config.files import study_file_text
from sweeps.diagnosis.verdict import Diagnosis
from sweeps.errors import SweepsError
from sweeps.store.analyses import load_analyses
from sweeps.store.folder import StudyFolder
from sweeps.store.record import Record, Trial
from sweeps.tracking import analyses, runs
from sweeps.tracking.destination import Destination
from sweeps.tracking.experiments import open_experiment, update_experiment
from sweeps.tracking.models import is_ready, log_model, register_model
from sweeps.tracking.pyfunc import warm_up
from sweeps.tracking.runs import LEADERS, SUMMARY, milliseconds, run_name
from sweeps.tracking.tags import OWNER_TAG, STUDY_TAG, TRIAL_TAG, Tags, tag_updates
from sweeps.tracking.views import experiment_tags, view_link

WRITER_TAG = "mlflow.sweeps.writer"  # changes when another process has written to the experiment
PAGE_SIZE = 250  # few enough for a slow server to answer in time
RETAG_BATCH = 25


class Projection:
    """One study in one MLflow store. After a failure, make a new one."""

    def __init__(self, destination: Destination, folder: StudyFolder, mlflow_version: str) -> None:
        self._destination, self._folder, self._mlflow_version = destination, folder, mlflow_version
        self._lock, self._writer = FileLock(folder.tracking_lock), uuid4().hex
        self._runs: dict[str, Run] = {}  # by the name that we gave them
        self._trials: set[str] = set()  # the names of the trials' runs that are whole
        self._models: dict[int, LoggedModel] = {}  # by version
        self._judged_against: object = None  # when this changes, so may every verdict
        self._steps: Iterator[None] = iter(())

    def begin(self, record: Record, final: bool) -> None:
        """Starts a delivery anew. A `final` one also restores deleted runs, and uploads the report."""
        self._steps = self._deliver(record, final=final)

    def step(self) -> tuple[int, list[int]] | None:
        """Logs a little more. Returns how many trials and which models MLflow has, or None at the end."""
        for _ in self._steps:
            return len(self._trials), sorted(key for key, each in self._models.items() if is_ready(each))
        return None

    def link(self) -> str:
        return view_link(self._experiment_id, self._mlflow_version)

    def register(self, record: Record, name: str) -> int:
        if not record.result or not is_ready(self._models.get(record.result.version)):
            raise SweepsError("its file was deleted, or is on another machine")
        with self._lock:
            return register_model(self._client, self._models[record.result.version], name)

    @cached_property
    def _client(self) -> MlflowClient:
        return self._destination.connect()

    def _deliver(self, record: Record, *, final: bool) -> Iterator[None]:
        """What matters most comes first."""
        with self._lock:
            self._open(record, reread=final)
            diagnosis, names = Diagnosis(record), {run_name(trial) for trial in record.trials}
            # A record that was cut back, or read a while ago, must not undo what a later one wrote.
            latest = record.result.version if record.result else 0
            is_latest = self._trials <= names and all(each <= latest for each in self._models)
            trials = [*record.ranking, *(trial for trial in record.trials if trial.state != "complete")]
            yield
            yield from self._log_models(record)
            yield from self._log_analyses(record) if final else ()
            yield from self._log_trials(record, diagnosis, record.ranking[:LEADERS])
            if is_latest:
                self._update_summary(record, final=final)
                summary_id = self._runs[SUMMARY].info.run_id
                tags = experiment_tags(record, self._experiment_id, summary_id, self._mlflow_version)
                update_experiment(self._client, self._experiment_id, tags)
            yield from self._log_trials(record, diagnosis, trials)
            if is_latest and (final or self._judged_against != (record.ranking[:LEADERS], record.reference)):
                yield from self._update_verdicts(record, diagnosis, trials)
                self._judged_against = record.ranking[:LEADERS], record.reference
        if not final:
            warm_up()

    def _open(self, record: Record, *, reread: bool) -> None:
        setup, client = record.setup, self._client
        experiment = open_experiment(client, self._destination, setup)
        self._experiment_id = experiment.experiment_id
        if not reread and experiment.tags.get(WRITER_TAG) == self._writer:
            return
        client.set_experiment_tag(self._experiment_id, WRITER_TAG, self._writer)
        self._read_runs(setup.id)
        self._models, found = {}, _all_pages(partial(client.search_logged_models, [self._experiment_id]))
        for model in sorted(found, key=is_ready):
            study_id, _, version = model.tags.get(OWNER_TAG, "").partition("@")
            if study_id == setup.id:
                self._models[int(version)] = model
        if SUMMARY not in self._runs:
            self._create_run(SUMMARY, setup.id, setup.created, runs.summary_tags(record))

    def _read_runs(self, study_id: str) -> None:
        found = _all_pages(partial(self._client.search_runs, [self._experiment_id], "", ViewType.ALL))
        self._runs = {}
        for run in sorted(found, key=lambda run: (run.info.status == "RUNNING", -len(run.data.params))):
            name, is_active = _given_name(run.data.tags, study_id), run.info.lifecycle_stage == "active"
            if name and name not in self._runs:
                self._runs[name] = run
                if not is_active:
                    self._client.restore_run(run.info.run_id)
            elif name and is_active and not run.data.params:  # a request that timed out was carried out
                self._client.delete_run(run.info.run_id)
        ended = (name for name, run in self._runs.items() if run.info.status != "RUNNING")
        self._trials = {name for name in ended if name.startswith(TRIAL_TAG)}

    def _log_models(self, record: Record) -> Iterator[None]:
        for result in record.results:
            begun, file = self._models.get(result.version), self._folder.model_version(result.version)
            if not is_ready(begun) and not result.deleted and file.exists():
                summary = self._runs[SUMMARY]
                self._models[result.version] = log_model(self._client, summary, record, result, file, begun)
                yield

    def _log_analyses(self, record: Record) -> Iterator[None]:
        setup = record.setup
        for analysis in load_analyses(self._folder):
            if (key := analyses.analysis_key(analysis)) not in self._runs:
                tags = analyses.analysis_tags(analysis, setup.id)
                self._create_run(
                    key, setup.id, analysis.created, tags, analyses.analysis_title(analysis, setup.name)
                )
            if (run := self._runs[key]).info.status == "RUNNING":
                model = self._models.get(analysis.version)
                metrics = analyses.analysis_metrics(analysis, model.model_id if model else None)
                self._log(run, metrics, analyses.analysis_params(analysis), {})
                self._client.log_dict(run.info.run_id, analysis.result, f"{analysis.kind}.json")
                self._client.set_terminated(run.info.run_id, "FINISHED", milliseconds(analysis.created))
                yield

    def _log_trials(self, record: Record, diagnosis: Diagnosis, trials: list[Trial]) -> Iterator[None]:
        """A run is created with the tags that identify it, and ended only once it is whole."""
        for trial in trials:
            if (name := run_name(trial)) not in self._trials:
                if name not in self._runs:
                    tags = self._trial_tags(record, diagnosis, trial)
                    self._create_run(name, record.setup.id, trial.started, tags)
                run = self._runs[name]
                self._log(run, runs.trial_metrics(trial), runs.trial_params(record.setup, trial), {})
                ended = milliseconds(trial.finished)
                self._client.set_terminated(run.info.run_id, runs.STATUS[trial.state], ended)
                self._trials.add(name)
                yield

    def _update_summary(self, record: Record, *, final: bool) -> None:
        client, result = self._client, record.current_result
        run_id = self._runs[SUMMARY].info.run_id
        run = client.get_run(run_id)
        metrics = runs.result_metrics(record, result) if result else []
        changed = [metric for metric in metrics if run.data.metrics.get(metric.key) != metric.value]
        self._log(run, changed, runs.study_params(record.setup), runs.summary_tags(record))
        if final:
            client.log_text(run_id, study_file_text(record.setup.spec), "study.toml")
            if self._folder.report.exists():
                client.log_artifact(run_id, str(self._folder.report))
        if result or (final and not record.best):
            ended = max([record.setup.created, *(trial.finished for trial in record.trials)])
            client.set_terminated(run_id, "FINISHED", milliseconds(ended))
        elif run.info.status != "RUNNING":
            client.update_run(run_id, "RUNNING")

    def _update_verdicts(self, record: Record, diagnosis: Diagnosis, trials: list[Trial]) -> Iterator[None]:
        wanted = {run_name(trial): self._trial_tags(record, diagnosis, trial) for trial in trials}
        outdated = [name for name, tags in wanted.items() if tag_updates(self._runs[name].data.tags, tags)]
        for start in range(0, len(outdated), RETAG_BATCH):
            names = {self._runs[name].info.run_id: name for name in outdated[start : start + RETAG_BATCH]}
            # They are read again, as a person may have changed them since.
            condition = f"attributes.run_id IN ({', '.join(map(repr, names))})"
            for run in self._client.search_runs([self._experiment_id], condition):
                self._runs[name := names[run.info.run_id]] = run
                self._log(run, [], {}, wanted[name])
            yield

    def _trial_tags(self, record: Record, diagnosis: Diagnosis, trial: Trial) -> Tags:
        return runs.trial_tags(record, trial, diagnosis.verdict(trial), self._runs[SUMMARY].info.run_id)

    def _create_run(self, name: str, study_id: str, started: float, tags: Tags, title: str = "") -> None:
        tags = tag_updates({}, tags) | {OWNER_TAG: f"{study_id}/{name}"}
        self._runs[name] = self._client.create_run(
            self._experiment_id, milliseconds(started), tags, title or name
        )

    def _log(self, run: Run, metrics: list[Metric], params: Tags, tags: Tags) -> None:
        new_params = [Param(*pair) for pair in params.items() if pair[0] not in run.data.params]
        updates = tag_updates(run.data.tags, tags) if tags else {}
        new_tags = [RunTag(*pair) for pair in updates.items()]
        self._client.log_batch(run.info.run_id, metrics, new_params, new_tags, synchronous=True)
        run.data.tags.update(updates)


def _given_name(tags: Tags, study_id: str) -> str | None:
    """The name that we gave a run, if it is this study's. nn-sweeps 0.1 set no owner tag."""
    owner, _, name = tags.get(OWNER_TAG, tags.get(STUDY_TAG, "")).partition("/")
    if not name and (TRIAL_TAG in tags or "data_fingerprint" in tags):
        name = f"trial {tags[TRIAL_TAG]}" if TRIAL_TAG in tags else SUMMARY
    return name if owner == study_id else None


def _all_pages[T](search: Callable[..., PagedList[T]]) -> Iterator[T]:
    yield from (page := search(max_results=PAGE_SIZE))
    while page.token:
        yield from (page := search(max_results=PAGE_SIZE, page_token=page.token))
