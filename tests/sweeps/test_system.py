import pytest

from sweeps import system


@pytest.mark.parametrize(("line", "controller"), [("0::/pod/box", ""), ("4:memory:/pod/box", "memory")])
def test_memory_is_bounded_by_the_tightest_control_group(tmp_path, monkeypatch, line, controller):
    limit, usage, reclaimable = system.CGROUP_FILES[controller]
    for group, most in (("pod", 5000), ("pod/box", "max")):
        (folder := tmp_path / controller / group).mkdir(parents=True)
        for name, text in {limit: most, usage: 3000, "memory.stat": f"anon 2000\n{reclaimable} 1000"}.items():
            (folder / name).write_text(f"{text}\n")
    (tmp_path / "own").write_text(f"2:cpu:/\n{line}\n")
    monkeypatch.setattr(system, "CGROUPS", tmp_path)
    monkeypatch.setattr(system, "OWN_CGROUPS", tmp_path / "own")
    assert system.available_memory() == 3000


def test_the_default_number_of_workers_follows_the_limit_on_cores(moons, monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # joblib takes the least of this and a container's quota
    assert ", 1 worker." in moons.sweeps("run", "builtin:xor", "--trials", 1, "--no-track").stderr
    assert not (moons.path / "mlruns").exists()
