"""Recipes of one's own, a changed space, and a study that starts from another."""

import re

import optuna
import pytest

import sweeps

pytestmark = pytest.mark.usefixtures("without_trees")


def in_optuna(project, name="moons"):
    return optuna.load_study(study_name=name, storage=f"sqlite:///{project}/studies/{name}/study.db").trials


def test_try_changes_only_what_it_is_told_to_and_keeps_the_budget(moons):
    study = sweeps.load("moons", directory=moons.path)
    tried = study.try_recipe({"learning_rate": 1e-6, "hidden": [3, 2]}, trial=1, workers=1)
    assert (tried["number"], tried["origin"], tried["state"], tried["factor"]) == (
        4,
        "enqueued",
        "complete",
        0,
    )
    assert tried["recipe"] == study.trial(1)["recipe"] | {"learning_rate": 1e-6, "hidden": [3, 2]}
    assert in_optuna(moons.path)[4].value == tried["dev_error"]
    assert study.record.setup.spec.search.trials == 4 and study.summary()["version"] == 1
    assert study.try_recipe({"learning_rate": 1e-6, "hidden": [3, 2]}, trial=1, workers=1) == tried

    better = study.try_recipe({"learning_rate": 0.03, "epochs": 60, "width": 32}, workers=1)
    assert (better["number"], better["rank"], study.summary()["version"]) == (5, 1, 2) and better[
        "factor"
    ] > 0.5


def test_try_starts_from_a_trial_that_the_change_applies_to(tmp_path):
    study = sweeps.run("builtin:moons", trials=4, folds=2, workers=1, track=False, directory=tmp_path)
    radial = next(each for each in study.record.trials if each.recipe.is_radial)
    assert study.try_recipe({"depth": 3, "epochs": 3}, workers=1)["params"]["depth"] == 3
    assert study.try_recipe({"bandwidth": 0.7}, workers=1)["recipe"]["activation"] == "matern"
    with pytest.raises(sweeps.SweepsError, match="depth = 3 does not apply"):
        study.try_recipe({"depth": 3}, radial.number)

    narrowed = sweeps.run(
        "moons", space={"activation": "gelu", "epochs": 2}, trials=20, track=False, directory=tmp_path
    )
    assert {each.recipe.activation for each in narrowed.record.trials[6:]} == {"gelu"}


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--set", "dropot=0.1"], "Did you mean 'dropout'"),
        (["--set", "dropout=2"], "dropout must be a number from 0 to 0.95"),
        (["--set", "dropout"], "KEY=VALUE"),
        (["--set", "width=8000", "--set", "depth=9"], "the limit is"),
        (["--set", "dropout=.1", "--trial", 9], "has no trial 9"),
    ],
)
def test_a_bad_recipe_adds_no_trial(moons, args, message):
    assert message in moons.refusal("try", "moons", *args)
    assert len(in_optuna(moons.path)) == 4


def test_a_changed_space_continues_the_study(moons, quick_run):
    earlier = sweeps.load("moons", directory=moons.path).record.trials
    spaces = [
        {
            "learning_rate": {"low": 0.2, "high": 0.3},
            "activation": ["gelu", "relu"],
            "hidden": [[4], [5, 3]],
            "noise": [0, 0.1],
        },
        {"learning_rate": [0.01, 0.02], "width": {"low": 40, "high": 50}, "activation": "tanh"},
    ]
    for count, space in zip((9, 14), spaces, strict=True):
        study = quick_run(moons.path, space=space | {"epochs": 2}, trials=count)
    trials = study.record.trials
    assert trials[:4] == earlier and len(in_optuna(moons.path)) == len(study.leaderboard()) == 14
    assert all(
        0.2 <= each.recipe.learning_rate <= 0.3 and each.recipe.hidden in ((4,), (5, 3))
        for each in trials[4:9]
    )
    assert all(
        each.recipe.learning_rate in (0.01, 0.02) and each.recipe.hidden[0] >= 40 for each in trials[9:]
    )
    assert study.trial(5)["recipe"]["hidden"] in ([4], [5, 3]) and "14 trials" in study._repr_html_()
    with pytest.raises(sweeps.SweepsError, match="seed was 0 and is now 1"):
        quick_run(moons.path, seed=1)


def test_a_changed_grid_runs_only_its_new_points(tmp_path, quick_run):
    def widths(*choices):
        study = quick_run(tmp_path, sampler="grid", space={"width": list(choices), "epochs": 1})
        return [each.params["width"] for each in study.record.trials]

    assert widths(4, 8) == [4, 8]
    assert widths(2, 8, 6, 4) == widths(2, 8, 6, 4) == [4, 8, 2, 6]
    assert widths(6, 3) == [4, 8, 2, 6, 3]


def test_from_inherits_the_table_and_the_options(project, customers, quick_run, monkeypatch):
    customers.to_csv(project.path / "t.csv", index=False)
    monkeypatch.chdir(project.path)
    options = {"folds": 2, "seed": 3, "metric": "error_rate", "trials": 1}
    first = quick_run(project.path, "t.csv", target="y", ignore=["visits"], **options).record.setup.spec
    for source, name in ((None, "a"), ("b", None), ("t.csv", "c"), (None, "a")):
        record = sweeps.run(source, name=name, from_study="t", ignore=["city"], track=False).record
        spec = record.setup.spec
        assert spec.data == first.data.model_copy(update={"ignore": ("visits", "city")})
        assert (spec.search, spec.validation, spec.space) == (first.search, first.validation, first.space)
        assert (spec.name, [each.origin for each in record.trials]) == (name or source, ["inherited"])
    other = sweeps.run("t.csv", target="amount", name="d", from_study="t", trials=1, track=False)
    assert other.record.setup.spec.data.ignore == () and other.record.setup.metric == "rmse"
    assert "--name" in project.refusal("run", "--from", "t")


def test_the_ranges_that_init_writes_change_nothing_when_uncommented(project, customers, monkeypatch):
    customers.to_csv(project.path / "t.csv", index=False)
    project.sweeps("init", "t.csv", "--target", "y")
    monkeypatch.chdir(project.path)
    file, options = (
        project.path / "studies/t.toml",
        {"trials": 1, "folds": 2, "repeats": 1, "workers": 1, "track": False},
    )
    before = sweeps.run(file, **options).record.setup
    head, space = file.read_text().split("[space]")
    file.write_text(f"{head}[space]{re.sub(r'(?m)^# (?=[a-z_]+ = )', '', space)}")
    after = sweeps.run(file, name="other", **options).record.setup
    assert len(after.spec.space) == 6 and after.space == before.space
