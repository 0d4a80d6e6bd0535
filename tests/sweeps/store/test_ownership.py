"""The product destroys only its own, and notices when that is damaged."""

import ctypes
import os
import shutil
import subprocess

import numpy as np
import optuna
import pandas as pd
import pytest

import sweeps
from sweeps import SweepsError

pytestmark = pytest.mark.slow

NEW_ROWS = pd.DataFrame({"x1": [0.0, 1.0], "x2": [1.0, -0.5]})


def optuna_study(folder, name):
    return optuna.load_study(study_name=name, storage=f"sqlite:///{folder}/studies/{name}/study.db")


def assert_refused_untouched(project, message, action):
    before = project.contents()
    with pytest.raises(SweepsError, match=message):
        action()
    assert project.contents() == before


@pytest.mark.parametrize("source", ["builtin:moons", "moons"])
def test_a_study_whose_database_was_moved_away_keeps_its_models(moons, quick_run, source):
    (moons.path / "studies/moons/study.db").rename(moons.path / "study.db")
    assert_refused_untouched(moons, "Bring the study's database back", lambda: quick_run(moons.path, source))
    assert len(sweeps.load("moons", directory=moons.path).predict(NEW_ROWS)) == 2


@pytest.mark.parametrize("file", ["notes.txt", "report.html", "data/y.npy", "trials/0.npz", "model.npz"])
def test_a_users_own_folder_is_not_taken_over(project, quick_run, file):
    path = project.path / "studies/moons" / file
    path.parent.mkdir(parents=True)
    path.write_text("mine")
    assert_refused_untouched(project, "Nothing was changed", lambda: quick_run(project.path))
    assert "no study" in project.refusal("delete", "moons", "--yes") and path.exists()


def test_a_users_own_optuna_database_is_not_taken_over(project, quick_run):
    (project.path / "studies/moons").mkdir(parents=True)
    optuna.create_study(study_name="moons", storage=f"sqlite:///{project.path}/studies/moons/study.db")
    assert_refused_untouched(project, "someone else's", lambda: quick_run(project.path))
    assert_refused_untouched(
        project, "someone else's", lambda: sweeps.delete("moons", directory=project.path)
    )


def test_another_studys_database_is_recognised(moons, quick_run):
    quick_run(moons.path, name="other", trials=1)
    shutil.copy(moons.path / "studies/other/study.db", moons.path / "studies/moons")
    assert_refused_untouched(moons, "someone else's", lambda: quick_run(moons.path, trials=5))


def test_a_users_files_in_a_study_outlast_runs_and_deletion(moons, quick_run):
    names = ["study.db-backup", ".notes.part", "trials/best.npz", "trials/007.npz", "data/mine.npy"]
    for name in names:
        (moons.path / "studies/moons" / name).write_text("mine")
    quick_run(moons.path, trials=5)
    assert "Other files are left" in moons.sweeps("delete", "moons", "--yes").stdout
    assert set(moons.contents()) == {moons.path / "studies/moons" / name for name in names}


def test_delete_asks_first(moons):
    answers = {"stdin": subprocess.PIPE}
    refused = moons.start("delete", "moons", **answers)
    assert "Delete study moons, with its trials and 1 model?" in refused.communicate("n\n")[1]
    assert refused.returncode == 1 and moons.json("list")
    moons.start("delete", "moons", **answers).communicate("y\n")
    assert not list((moons.path / "studies").iterdir())


def test_delete_spares_other_studies_in_the_database(moons):
    storage = f"sqlite:///{moons.path}/studies/moons/study.db"
    optuna.create_study(study_name="mine", storage=storage)
    sweeps.delete("moons", directory=moons.path)
    assert optuna.get_all_study_names(storage) == ["mine"]


def test_out_never_overwrites_an_input_or_a_study(project):
    rng = np.random.default_rng(0)
    pd.DataFrame(rng.normal(size=(50, 2)), columns=["x", "y"]).to_csv(project.path / "t.csv", index=False)
    shutil.copy(project.path / "t.csv", project.path / "new.csv")
    (project.path / "link.csv").hardlink_to(project.path / "new.csv")
    project.sweeps("run", "t.csv", "--target", "y", "--trials", 1, "--preset", "plain", "--no-track")
    before = project.contents()
    for *command, out in [
        ("predict", "t", "new.csv", "link.csv"),
        ("predict", "t", "new.csv", "t.csv"),
        ("export", "t", "--folds", "./t.csv"),
        ("export", "t", "studies/t/models/1.npz"),
        ("report", "t", "studies/t/study.db"),
    ]:
        assert "would overwrite" in project.refusal(*command, "--out", out)
    assert project.contents() == before


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[min(700, len(content) - 1)] ^= 1  # past the headers; of a trial, in its outputs
    path.write_bytes(content)


@pytest.mark.parametrize("damage", [flip_a_byte, os.remove], ids=["flipped", "deleted"])
@pytest.mark.parametrize("file", ["data/numbers.npy", "data/fold_rows.npy", "trials/1.npz"])
def test_a_damaged_file_is_reported_and_rebuilt(moons, quick_run, file, damage):
    path = moons.path / "studies/moons" / file
    sound = path.read_bytes()
    damage(path)
    if file.startswith("data"):  # the report needs no trial's file
        assert file in moons.refusal("report", "moons")
    with pytest.warns(UserWarning, match=file):
        quick_run(moons.path, trials=4)
    assert path.read_bytes() == sound


def test_the_weights_of_another_trial_are_noticed(moons, quick_run):
    trials = moons.path / "studies/moons/trials"
    shutil.copy(trials / "0.npz", trials / "1.npz")
    with pytest.warns(UserWarning, match="weights of 1 trial are"):
        quick_run(moons.path, trials=4)


def test_damaged_rows_without_their_table_are_refused(project, quick_run):
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 2)), columns=["x", "y"])
    quick_run(project.path, rows, target="y", name="t", trials=1)
    flip_a_byte(project.path / "studies/t/data/y.npy")
    assert_refused_untouched(
        project, r"y\.npy is missing or damaged", lambda: quick_run(project.path, "t", trials=2)
    )


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:3000], lambda data: data[:200] + data[:199:-1]]
)
@pytest.mark.parametrize("file", ["study.db", "model.npz"])
def test_a_damaged_database_or_model_is_refused_by_name(moons, quick_run, file, damage):
    path = moons.path / "studies/moons" / file
    path.write_bytes(damage(path.read_bytes()))
    action = (lambda: quick_run(moons.path, trials=6)) if file == "study.db" else lambda: sweeps.load(path)
    assert_refused_untouched(moons, f"{file} is damaged", action)


def test_a_newer_format_is_refused(moons, quick_run):
    study = optuna_study(moons.path, "moons")
    study.set_user_attr("setup", study.user_attrs["setup"] | {"format": 99})
    with pytest.raises(SweepsError, match=r"study\.db has format 99"):
        quick_run(moons.path, trials=6)
    np.savez(moons.path / "model.npz", format=99)
    with pytest.raises(SweepsError, match=r"model\.npz has format 99"):
        sweeps.load(moons.path / "model.npz")


@pytest.mark.parametrize("how", ["command", "by hand", "copy"])
def test_a_renamed_or_copied_study_goes_on(moons, quick_run, how):
    old, studies = sweeps.load("moons", directory=moons.path), moons.path / "studies"
    record, predicted = old.record, old.predict(NEW_ROWS)
    optuna_study(moons.path, "moons").set_user_attr("note", "mine")
    if how == "command":
        moons.sweeps("rename", "moons", "arcs")
    else:
        (shutil.copytree if how == "copy" else shutil.move)(studies / "moons", studies / "arcs")
    assert moons.json("show", "arcs")["name"] == "arcs"
    extended = quick_run(moons.path, "arcs", trials=5).record
    assert extended.trials[:4] == record.trials
    assert (extended.setup.id == record.setup.id) == (how != "copy")
    assert optuna_study(moons.path, "arcs").user_attrs["note"] == "mine"
    pd.testing.assert_frame_equal(sweeps.load("arcs@1", directory=moons.path).predict(NEW_ROWS), predicted)
    assert [each["name"] for each in moons.json("list")] == ["arcs", "moons"][: 1 + (how == "copy")]


def test_rename_refuses_a_name_that_is_taken(moons):
    (moons.path / "studies/mine").mkdir()
    assert_refused_untouched(moons, "is taken", lambda: sweeps.rename("moons", "mine", directory=moons.path))


def obey_permissions():
    """Takes from root its right to ignore them."""
    if os.geteuid() == 0:
        drop_capability, dac_override = 24, 1
        assert ctypes.CDLL(None).prctl(drop_capability, dac_override, 0, 0, 0) == 0


@pytest.mark.parametrize("name", ["moons", "orders"])
def test_show_and_predict_work_on_a_read_only_disk(moons, request, name):
    shutil.copytree(request.config.rootpath / "tests/fixtures/format1-orders", moons.path, dirs_exist_ok=True)
    NEW_ROWS.to_csv(moons.path / "moons.csv", index=False)
    before = moons.contents()
    subprocess.run(["chmod", "-R", "a-w", moons.path], check=True)
    try:
        assert "Expected error" in moons.sweeps("show", name, preexec_fn=obey_permissions).stdout
        table = "moons.csv" if name == "moons" else "new.csv"
        predicted = moons.sweeps("predict", f"{name}@1", table, preexec_fn=obey_permissions)
        assert predicted.stdout.startswith("prediction")
        assert "writable" in moons.refusal("run", name, "--trials", 5, preexec_fn=obey_permissions)
    finally:
        subprocess.run(["chmod", "-R", "u+w", moons.path], check=True)
    assert moons.contents() == before
