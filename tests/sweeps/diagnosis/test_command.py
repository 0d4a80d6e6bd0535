import pytest

STUDY = """
[data]
path = "builtin:moons"

[validation]
folds = 3

[search]
preset = "plain"
sampler = "grid"

[space]
depth = 0
learning_rate = {rate}
optimizer = "sgd"
"""


def with_study(project, rate):
    (project.path / "plane.toml").write_text(STUDY.format(rate=rate))
    process = project.start("run", "plane.toml", "--workers", 1, "--no-track")
    process.communicate(timeout=240)
    return project


@pytest.fixture(scope="module")
def project(new_project):
    return with_study(new_project(), rate=0.5)


def test_more_data_would_not_help_a_line_through_the_moons(project):
    answer = project.json("diagnose", "plane", "--workers", 1)
    assert (answer["trial"], answer["diagnosis"], answer["more_data_helps"]) == (0, "high_bias", "no")
    assert [point["rows"] for point in answer["curve"]] == pytest.approx([66, 133, 267, 533], abs=1)
    assert answer["split"]["variance"] < 0.1 * answer["split"]["bias_and_noise"]
    assert project.json("diagnose", "plane", "--workers", 2) == answer


def test_the_screen_gives_the_answer(project):
    screen = project.sweeps("diagnose", "plane").stdout
    assert "Would not help this recipe." in screen
    assert "bias and noise" in screen
    assert screen.index("The final model beats guessing") < screen.index("More data")


def test_refuses_a_study_that_is_missing_or_has_no_complete_trial(new_project):
    project = with_study(new_project(), rate=1e6)
    assert "no complete trial" in project.refusal("diagnose", "plane")
    assert "other" in project.refusal("diagnose", "other")
