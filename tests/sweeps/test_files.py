from pathlib import Path

import pytest

from sweeps import SweepsError, files


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    files.write_text(path := tmp_path / "a.txt", "old")
    with pytest.raises(ZeroDivisionError), files.atomic_write(path) as draft:
        draft.write_text("half")
        raise ZeroDivisionError
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_a_file_that_is_open_elsewhere_is_waited_for_as_windows_needs(tmp_path, monkeypatch):
    refusals, replace = [2], Path.replace

    def replace_unless_open(self, target):
        refusals[0] -= 1
        if refusals[0] >= 0:
            raise PermissionError("in use by another process")
        return replace(self, target)

    monkeypatch.setattr(Path, "replace", replace_unless_open)
    monkeypatch.setattr(files, "REPLACE_ATTEMPTS", 3)
    files.write_text(path := tmp_path / "a.txt", "first")
    refusals[0] = 3
    with pytest.raises(SweepsError, match="Close the program that has it open"):
        files.write_text(path, "second")
    assert path.read_text() == "first"
