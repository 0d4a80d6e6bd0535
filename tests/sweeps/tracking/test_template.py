import pytest

from sweeps.tracking import template

uncached_empty_store = template.empty_store.__wrapped__


@pytest.fixture
def builds(tmp_path, monkeypatch):
    """An empty cache, and a list of the times that MLflow was asked to build."""
    store, calls = template.empty_store(), []
    monkeypatch.setattr(template, "_built_by_mlflow", lambda: calls.append(store) or store)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return calls


def test_it_is_built_once(builds):
    assert uncached_empty_store() == uncached_empty_store()
    assert len(builds) == 1


@pytest.mark.parametrize("kept", [0, 10, 500_000])
def test_a_damaged_copy_is_built_again(builds, tmp_path, kept):
    store = uncached_empty_store()
    (path,) = tmp_path.rglob("*.db")
    path.write_bytes(store[:kept])
    assert uncached_empty_store() == path.read_bytes() == store


def test_an_unwritable_cache_only_costs_time(builds, tmp_path):
    (tmp_path / "cache").write_text("a file, where the folder should be")
    assert uncached_empty_store() == builds[0]
