import re
from pathlib import Path

import pytest

from sweeps.config.files import read_study_file, study_file_text
from sweeps.config.space import make_recipe
from sweeps.config.spec import build_spec
from sweeps.errors import SweepsError

STUDIES = sorted((Path(__file__).parents[3] / "studies").glob("*.toml"))


def read(folder, text, **options):
    path = folder / "churn.toml"
    path.write_bytes(text.encode())
    return read_study_file(path, options)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[serch]", "Did you mean 'search'?"),
        ("[search]\ntrails = 3", "Did you mean 'trials'?"),
        ("[search]\nfolds = 3", "It belongs under [validation]."),
        ("[search]\ntrials = 0", "[search] trials cannot be 0"),
        ("[search]\ntime = 'soon'", "60s, 10m or 2h"),
        ("[search]\nsampler = 'bayes'", "'tpe', 'random' or 'grid'"),
        ("[space]\nlearnig_rate = 1", "Did you mean 'learning_rate'?"),
        ("[space]\nactivation = ['relu', 'tan']", "Did you mean 'tanh'?"),
        ("[space]\nlambda = { low = 0, high = 1, log = true }", "low must be above 0"),
        ("[space]\nwidth = { low = 64, high = 8 }", "Swap them"),
        ("[space]\nwidth = { low = 8, hi = 64 }", "Did you mean 'high'?"),
        ("[space]\nwidth = 2.5", "a whole number"),
        ("[space]\nwidth = 1000000", "from 1 to 8192"),
        ("[space]\ndropout = 1", "from 0 to 0.95"),
        ("[space]\ndropout = nan", "from 0 to 0.95"),
        ("[space]\ndropout = []", "at least one choice"),
        ("[space]\nhidden = 64", "as [128, 64]"),
        ("[space]\nhidden = [64]\ndepth = 2", "both hidden and width or depth"),
        ("[space]\nactivation = { low = 1, high = 2 }", "cannot be a range"),
        ("[data]\npath = churn.csv", "line 2"),
    ],
)
def test_mistakes_are_named_with_their_remedy(tmp_path, text, message):
    with pytest.raises(SweepsError, match=re.escape(message)):
        read(tmp_path, text)


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    text = "[data]\npath = 'größe.csv'\n[search]\ntime = '2m'\n"
    spec = read(tmp_path, "\ufeff" + text.replace("\n", "\r\n"))
    assert spec == read(tmp_path, text)
    assert (spec.name, spec.search.time, Path(spec.data.path).resolve()) == (
        "churn",
        120,
        tmp_path / "größe.csv",
    )


def test_options_overrule_the_file_and_a_budget_replaces_the_other_kind(tmp_path):
    search = read(
        tmp_path, "[search]\ntrials = 60\nseed = 1\nprune = false", time="10s", seed=2, workers=None
    ).search
    assert (search.trials, search.time, search.seed, search.prune) == (None, 10, 2, False)


@pytest.mark.parametrize(("written", "layers"), [([64, 8], [(64, 8)]), ([], [()]), ([[4], []], [(4,), ()])])
def test_hidden_is_one_network_or_a_list_of_them(written, layers):
    choices = build_spec({"space": {"hidden": written}}, {}).space["hidden"].values
    assert [make_recipe({"hidden": choice}).hidden for choice in choices] == layers


@pytest.mark.parametrize("path", STUDIES, ids=lambda path: path.stem)
def test_the_shipped_study_files_are_valid_and_survive_writing(path, tmp_path):
    spec = read_study_file(path, {})
    assert read(tmp_path, study_file_text(spec)) == spec
