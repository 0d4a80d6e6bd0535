"""What reaches MLflow. These tests call a real server from this process, which is quickest."""

import itertools
import os
from importlib.metadata import version
from zlib import crc32

import mlflow
import pytest
from mlflow import MlflowClient
from mlflow.entities import Metric

from sweeps.diagnosis.verdict import VERDICT_COLORS, VERDICT_NAMES, Diagnosis
from sweeps.store.folder import StudyFolder
from sweeps.store.record import Result
from sweeps.tracking.destination import Destination
from sweeps.tracking.projection import Projection
from sweeps.tracking.tags import NOTE_TAG

COLOR_TAG = "mlflow.runColor"

pytestmark = pytest.mark.filterwarnings("ignore:.*An input example was not provided")


@pytest.fixture
def folder(tmp_path):
    return StudyFolder(tmp_path, "study")


@pytest.fixture
def connect(server, folder, monkeypatch):
    monkeypatch.setenv("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
    yield lambda served=version("mlflow"): Projection(Destination(folder.root, server), folder, served)  # noqa: B008
    mlflow.set_tracking_uri(None)
    mlflow.set_registry_uri(None)
    os.environ.pop("MLFLOW_REGISTRY_URI", None)


@pytest.fixture
def deliver(connect):
    def run(record, projection=None, final=True):
        projection = projection or connect()
        projection.begin(record, final)
        return list(iter(projection.step, None))

    return run


@pytest.fixture
def name(request):
    return request.node.name


@pytest.fixture
def ship(folder):
    def add_model(record):
        number, errors = len(record.results) + 1, {"interval": (0.1, 0.4), "test_error": 0.25}
        rest = {"ensemble": True, "members": {0: 1}, "test_looks": 1, "importance": {}, "created": 1.9e9}
        result = Result(
            version=number, trials=len(record.trials), expected_error=0.3 / number, **errors, **rest
        )
        folder.model_version(number).parent.mkdir(parents=True, exist_ok=True)
        folder.model_version(number).write_text(f"weights {number}")
        return record.changed(results=(*record.results, result))

    return add_model


def first(record, count):
    return record.changed(trials=record.trials[:count])


def renamed(record, name):
    return record.changed(setup=record.setup.model_copy(update={"name": name}))


def models_of(client, name):
    found = client.search_logged_models([client.get_experiment_by_name(name).experiment_id])
    return sorted(found, key=lambda model: model.name)


def test_a_run_holds_its_trial(make_record, name, deliver, client, runs_of):
    record = make_record(name=name)
    deliver(record)
    runs, trial = runs_of(client, name), record.trials[1]
    run, label = runs[1], Diagnosis(record).verdict(trial).label

    assert run.data.metrics["dev_error"] == trial.dev_error
    assert run.data.metrics["gap"] == trial.dev_error - trial.train_error
    assert float(run.data.params["learning_rate"]) == pytest.approx(trial.params["learning_rate"], rel=0.01)
    assert -4 <= float(run.data.params["log10_learning_rate"]) <= -1
    assert run.data.tags[NOTE_TAG].lower().startswith(VERDICT_NAMES[label])
    assert runs[0].data.tags[COLOR_TAG] == VERDICT_COLORS[Diagnosis(record).verdict(record.trials[0]).label]
    assert len({runs[each.number].data.tags[COLOR_TAG] for each in record.ranking[:3]}) == 3
    assert "dev_error" not in runs[2].data.metrics
    assert runs[2].data.metrics["partial_dev_error"] == record.trials[2].dev_error
    assert run.info.end_time - run.info.start_time == 500
    curve = client.get_metric_history(run.info.run_id, "dev_curve")
    assert [(point.step, point.value) for point in curve] == list(
        zip((1, 5, 10), trial.curves.dev, strict=True)
    )
    assert [runs[key].info.status for key in (None, 1, 2, 4)] == ["RUNNING", "FINISHED", "KILLED", "FAILED"]
    assert not runs[4].data.metrics


def test_the_leaders_tag_follows_an_extended_study(make_record, name, deliver, client, runs_of):
    whole = make_record(12, name)
    for record in (first(whole, 6), whole):
        deliver(record)
        ranks = {number: run.data.tags.get("leader") for number, run in runs_of(client, name).items()}
        leaders = {trial.number: str(rank) for rank, trial in enumerate(record.ranking[:3], 1)}
        assert {number: rank for number, rank in ranks.items() if rank} == leaders


def test_numbers_with_gaps_and_a_failed_trial(make_record, name, deliver, client, runs_of):
    record = make_record(12, name)
    failed = record.trials[4].model_copy(update={"state": "failed"})
    deliver(record.changed(trials=(record.trials[9], failed, record.trials[0])))
    runs = runs_of(client, name)
    assert runs.keys() == {None, 0, 4, 9}
    assert (runs[4].info.status, runs[4].data.tags["state"]) == ("FAILED", "failed")


def test_the_model_comes_first_and_then_the_best_trials(make_record, name, ship, connect, client, runs_of):
    record, projection = ship(make_record(12, name)), connect()
    projection.begin(record, True)
    assert [projection.step() for _ in range(3)] == [(0, []), (0, [1]), (1, [1])]
    assert runs_of(client, name).keys() == {None, record.best.number}


def test_each_version_is_a_logged_model_that_is_written_once(
    make_record, name, ship, deliver, folder, client, runs_of, tmp_path
):
    whole = make_record(4, name)
    early = ship(first(whole, 2))
    deliver(early)
    folder.model_version(1).write_text("changed since")
    record = ship(early.changed(trials=whole.trials))
    deliver(record)
    assert len(deliver(record)) == 1  # nothing is left to do
    models, summary = models_of(client, name), client.get_run(runs_of(client, name)[None].info.run_id)

    assert [model.name for model in models] == [f"{name}@1", f"{name}@2"]
    assert {each.model_id for each in summary.outputs.model_outputs} == {model.model_id for model in models}
    for model, result in zip(models, record.results, strict=True):
        metrics = {metric.key: metric.value for metric in model.metrics}
        assert (metrics["expected_error"], metrics["test_error"]) == (result.expected_error, 0.25)
        assert (model.params["trials"], model.source_run_id) == (str(result.trials), summary.info.run_id)
        path = tmp_path / model.model_id
        mlflow.artifacts.download_artifacts(f"models:/{model.model_id}", dst_path=path)
        assert (path / f"data/{result.version}.npz").read_text() == f"weights {result.version}"
    assert (summary.info.status, summary.data.metrics["expected_error"]) == ("FINISHED", 0.15)
    assert [each.path for each in client.list_artifacts(summary.info.run_id)] == ["study.toml"]


def test_a_cut_back_record_registers_its_model_and_undoes_nothing(
    make_record, name, ship, deliver, connect, client, runs_of
):
    whole = make_record(6, name)
    record = ship(ship(first(whole, 2)).changed(trials=whole.trials))
    deliver(record)

    def contents():
        runs = {key: run.to_dictionary() for key, run in runs_of(client, name).items()}
        return runs, client.get_experiment_by_name(name).tags[NOTE_TAG], len(models_of(client, name))

    before, projection = contents(), connect()
    deliver(record.as_of(1), projection)
    assert contents() == before
    assert [projection.register(record.as_of(each), name) for each in (2, 1, 2, 1)] == [1, 2, 1, 2]
    assert projection.register(record.as_of(1), "it's another") == 1
    assert client.get_model_version(name, "2").source == f"models:/{models_of(client, name)[0].model_id}"


def test_a_kill_between_writes_loses_and_doubles_nothing(
    make_record, name, ship, deliver, client, runs_of, monkeypatch
):
    """Each attempt dies just after a write, and every fourth gets one write further."""
    record, left = ship(make_record(2, name)), [0]

    def mortal(method):
        def call(*args, **options):
            answer = method(*args, **options)
            left[0] -= 1
            if not left[0]:
                raise KeyboardInterrupt
            return answer

        return call

    writes = "create_experiment create_run create_logged_model log_model_artifacts log_outputs set_terminated"
    for write in [*writes.split(), "log_batch"]:
        monkeypatch.setattr(MlflowClient, write, mortal(getattr(MlflowClient, write)))
    for kills in itertools.count():
        left[0] = 1 + kills // 4
        try:
            deliver(record)
            break
        except KeyboardInterrupt:
            pass
    runs, (model,) = runs_of(client, name), models_of(client, name)
    assert kills > 8
    assert [run.info.status for run in runs.values()] == ["FINISHED"] * 3
    assert len(client.get_metric_history(runs[0].info.run_id, "dev_curve")) == 3
    assert len(client.get_run(runs[None].info.run_id).outputs.model_outputs) == 1
    assert (model.status, len(model.metrics)) == ("READY", 5)


def test_two_writers_double_nothing(make_record, name, deliver, connect, client, runs_of):
    record, running = make_record(4, name), connect()
    deliver(first(record, 1), running, final=False)
    deliver(first(record, 3))
    deliver(record, running, final=False)
    assert len(runs_of(client, name)) == 5


def test_verdicts_follow_the_best_trial_and_a_persons_changes_stay(
    make_record, name, deliver, connect, client, runs_of
):
    record, projection = make_record(12, name), connect()
    deliver(first(record, 2), projection, final=False)
    early, experiment = runs_of(client, name), client.get_experiment_by_name(name)
    edits = {NOTE_TAG: "Ask Ada.", COLOR_TAG: "#123456", "mlflow.runName": "baseline", "team": "risk"}
    for key, value in edits.items():
        client.set_tag(early[0].info.run_id, key, value)
    client.set_tag(early[None].info.run_id, NOTE_TAG, f"Shipped.\n\n{early[None].data.tags[NOTE_TAG]}")
    client.set_experiment_tag(experiment.experiment_id, NOTE_TAG, f"{experiment.tags[NOTE_TAG]} See Bo.")
    deliver(record, projection, final=False)
    runs, note = runs_of(client, name), client.get_experiment_by_name(name).tags[NOTE_TAG]

    assert runs[0].data.tags.items() >= edits.items()
    assert runs[0].data.tags["advice"] != early[0].data.tags["advice"]
    for trial in record.trials:
        assert runs[trial.number].data.tags["advice"] == Diagnosis(record).verdict(trial).advice
    assert runs[None].data.tags[NOTE_TAG].startswith("Shipped.") and note.endswith(" See Bo.")
    assert "Of 12 trials" in runs[None].data.tags[NOTE_TAG] and "Of 12 trials" in note


def test_deleted_runs_come_back_and_a_doubled_one_goes(make_record, name, deliver, client, runs_of):
    record = make_record(3, name)
    deliver(record)
    ids = {key: run.info.run_id for key, run in runs_of(client, name).items()}
    experiment_id = client.get_experiment_by_name(name).experiment_id
    client.create_run(experiment_id, tags={"study_id": record.setup.id, "trial": "1"})
    for delete, what in [
        (client.delete_run, ids[0]),
        (client.delete_run, ids[None]),
        (client.delete_experiment, experiment_id),
    ]:
        delete(what)
        deliver(record)
        assert {key: run.info.run_id for key, run in runs_of(client, name).items()} == ids


def test_a_colleagues_experiment_of_the_same_name_is_left_alone(make_record, name, deliver, client, runs_of):
    theirs = client.create_experiment(name, tags={NOTE_TAG: "Mine"})
    for record in (make_record(1, name), make_record(1, name)):
        deliver(record)
        assert len(runs_of(client, f"{name} ({record.setup.id[:8]})")) == 2
    assert client.get_experiment(theirs).tags == {NOTE_TAG: "Mine"}
    assert not client.search_runs([theirs])


def test_the_experiment_follows_the_studys_name_until_a_person_renames_it(
    make_record, name, deliver, client, runs_of
):
    record = make_record(3, name)
    deliver(first(record, 1))
    experiment_id = client.get_experiment_by_name(name).experiment_id
    deliver(renamed(first(record, 2), f"{name} 2"))
    assert client.get_experiment(experiment_id).name == f"{name} 2"
    client.rename_experiment(experiment_id, f"{name} by hand")
    for each in (f"{name} 2", f"{name} 3"):
        deliver(renamed(record, each))
        assert not client.get_experiment_by_name(each)
    assert len(runs_of(client, f"{name} by hand")) == 4


@pytest.mark.parametrize("odd", ["a/../b", 'it\'s 100% "x"; --', "données 数据"])
def test_odd_names(make_record, ship, deliver, client, runs_of, odd):
    deliver(ship(make_record(1, odd, target="recall/>50K")))
    assert (len(runs_of(client, odd)), len(models_of(client, odd))) == (2, 1)


def test_an_unknown_server_gets_the_plain_link(make_record, name, deliver, connect, client):
    deliver(make_record(1, name), projection := connect("4.0.0"))
    tags = client.get_experiment_by_name(name).tags
    assert projection.link().endswith("/runs?workflowType=machine_learning")
    assert f"({projection.link()})" in tags[NOTE_TAG]
    assert not any("sharedViewState" in key for key in tags)


@pytest.mark.parametrize("suffix", ["", " renamed by hand"])
def test_what_the_first_release_logged_is_adopted(make_record, name, deliver, client, runs_of, suffix):
    record = make_record(6, name)
    study = {"study_id": record.setup.id}
    note = "[Leaderboard](#/x) · [Charts](#/y) · Of 2 trials, trial 1 predicts y best: dev log-loss 0.41."
    view = f"tags.state = 'complete' and tags.study_id = '{record.setup.id}'"
    tags = {
        NOTE_TAG: f"{note} Final model: expected 0.4120, test 0.4345. See Bo.",
        "mlflow.sharedViewState.leaderboard": view,
    }
    experiment_id = client.create_experiment(name + suffix, tags=tags)

    def log(tags):
        stamp = {"mlflow.sweeps.stamp": f"{crc32(repr(tags).encode()):08x}"}
        run_id = client.create_run(experiment_id, tags=tags | stamp).info.run_id
        client.log_batch(run_id, [Metric("dev_error", 0.41, 0, 0)])
        client.set_terminated(run_id)
        return run_id

    ids = {None: log(study | {"data_fingerprint": "f", NOTE_TAG: "Old.", "version.python": "3.11"})}
    old = {"state": "complete", "diagnosis": "good_fit", "advice": "Dev error 9 is near.", NOTE_TAG: "Old."}
    for number in (0, 1):
        ids[number] = log(
            study | {"trial": str(number)} | old | {COLOR_TAG: "#009e73", "mlflow.parentRunId": ids[None]}
        )
    client.set_tag(ids[1], NOTE_TAG, "Ask Ada.")
    deliver(record)
    runs, note = runs_of(client, name + suffix), client.get_experiment(experiment_id).tags[NOTE_TAG]

    assert len(runs) == 7 and all(runs[key].info.run_id == ids[key] for key in ids)
    assert [runs[key].data.tags[NOTE_TAG] == "Old." for key in (None, 0)] == [False, False]
    assert runs[1].data.tags[NOTE_TAG] == "Ask Ada."
    assert runs[1].data.tags["advice"] == Diagnosis(record).verdict(record.trials[1]).advice
    assert "Of 6 trials" in note and "0.4345" not in note and note.endswith(". See Bo.")
