import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from sweeps.data.dataset import MISSING_LEVEL, UNSEEN_LEVEL
from sweeps.data.new_rows import label_values, read_new_rows
from sweeps.errors import SweepsError
from sweeps.io import memory
from sweeps.io.writers import write_table


def test_columns_match_by_name(read, save, customers):
    table = read(customers)
    rows = customers.iloc[:, -2::-1].assign(city=customers.city.str.upper(), ref="007")
    rows = rows.rename(columns={"amount": "AMOUNT", "joined": "_joined"})
    [(features, kept)] = read_new_rows(save(rows.to_csv(index=False)), table.schema, keep=["ref"])
    np.testing.assert_array_equal(features.numbers, table.features.numbers)
    np.testing.assert_array_equal(features.codes, table.features.codes)
    assert kept["ref"].tolist() == ["007"] * 40


def test_one_row_is_read_as_in_training(read, save):
    schema = read(
        "n;day;zip;ok;y\n" + "1.234,5;31/01/1970;00501;yes;0\n2,5;01/01/1970;90210;no;1\n" * 3
    ).schema
    [(features, _)] = read_new_rows(save("n,day,zip,ok\n1.234,02/01/1970,501,1\n"), schema)
    assert features.numbers[0, :2].tolist() == [1234, 1]
    assert features.codes.tolist() == [[0, 1]]


def test_unseen_missing_and_stray_cells(read, save):
    schema, warnings = read("x,c,y\n" + "1,a,0\n2,b,1\n" * 3).schema, []
    [(features, _)] = read_new_rows(save("x,c\n,z\noops,\n3,b\n"), schema, warn=warnings.append)
    np.testing.assert_array_equal(features.numbers[:, 0], [np.nan, np.nan, 3])
    assert features.codes[:, 0].tolist() == [UNSEEN_LEVEL, MISSING_LEVEL, 1]
    assert "row 3" in warnings[0]
    with pytest.raises(SweepsError, match="needs: 'c'"):
        list(read_new_rows(save("x,d\n1,a\n"), schema))


def test_chunks_keep_the_order(read, monkeypatch):
    frame = pd.DataFrame(
        {"x": np.sin(np.arange(2500)), "y": np.arange(2500) % 2}, index=np.arange(2500)[::-1]
    )
    schema = read(frame).schema
    monkeypatch.setattr(memory, "BATCH_CELLS", 1)
    features, kept = zip(*read_new_rows(frame, schema, keep=["x"]), strict=True)
    assert len(features) == 3
    assert np.concatenate([chunk.numbers[:, 0] for chunk in features]).tolist() == frame.x.tolist()
    assert pd.concat(kept).x.tolist() == frame.x.tolist()


def test_unnamed_columns_go_by_position(read, save):
    schema = read("a,1,2\nb,3,5\n" * 3, target="0").schema
    for rows in (save("7,8\n", "bare.csv"), save("a,7,8\n", "whole.csv"), np.array([[7, 8]])):
        [(features, _)] = read_new_rows(rows, schema)
        assert features.numbers.tolist() == [[7, 8]]
    with pytest.raises(SweepsError, match="4 unnamed columns"):
        list(read_new_rows(np.ones((1, 4)), schema))


def test_no_rows_give_one_empty_chunk(read, customers):
    [(features, kept)] = read_new_rows(customers[:0], read(customers).schema, keep=["city"])
    assert (len(features.numbers), kept.shape) == (0, (0, 1))


@pytest.mark.parametrize("labels", [[-1, 1], [False, True], [0.0, 1.0], ["1", "2"], ["<=50K", ">50K"]])
def test_labels_keep_their_type(read, labels):
    values = label_values(read(pd.DataFrame({"x": [1, 5, 2] * 2, "y": labels * 3})).schema).tolist()
    assert [(value, type(value)) for value in values] == [(label, type(label)) for label in labels]


def test_formulas_are_defused_and_numbers_are_not(capsys):
    write_table([pd.DataFrame({"=h": ["=1+1", "-1", "@a", "-x", None], "p": [-0.5, 1, 2, 3, 4]})], None)
    assert capsys.readouterr().out == "'=h,p\n'=1+1,-0.5\n-1,1\n'@a,2\n'-x,3\n,4\n"


@pytest.mark.parametrize("name", ["p.csv", "p.tsv", "p.csv.gz", "p.parquet"])
def test_written_tables_read_back(tmp_path, name):
    frame = pd.DataFrame({"label": ["a,b", "é", "c"], "p": [0.1, 0.2, 0.3]})
    write_table([frame[:2], frame[2:]], out := tmp_path / name)
    back = pd.read_parquet(out) if "parquet" in name else pd.read_csv(out, sep="\t" if "tsv" in name else ",")
    pd.testing.assert_frame_equal(back, frame)


def test_a_failure_leaves_the_old_file(save, tmp_path):
    def chunks():
        yield pd.DataFrame({"a": [1]})
        raise SweepsError("bad row")

    with pytest.raises(SweepsError, match="bad row"):
        write_table(chunks(), out := save("old"))
    assert (list(tmp_path.iterdir()), out.read_text()) == ([out], "old")


def test_reading_imports_no_heavy_library():
    script = (
        "import sys, sweeps.columns.schema; assert not {'pandas', 'pyarrow'} & set(sys.modules);"
        "import sweeps.data.new_rows, sweeps.data.profile, sweeps.data.splits;"
        "assert not {'sklearn', 'scipy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_every_row_is_read(read, save):
    schema = read("brand,x,y\n" + "a,1,0\nb,2,1\n" * 3).schema
    rows = "Title\n\nbrand,x\npurple,kg\n,\n# 2,3\nbrand,x\n" + "a,1\n" * 4 + "\n  \nTotal,2\n\n"
    [(_, kept)] = read_new_rows(save(rows), schema, keep=["brand"], warn=lambda _: None)
    assert kept["brand"].tolist() == ["purple", "", "# 2", "brand", *"aaaa", "Total"]


def test_a_file_of_one_column_has_no_separator(read, save):
    schema = read("x;y\n" + "1,5;0\n2,5;1\n" * 3).schema
    [(features, _)] = read_new_rows(save("x\n1,5\n\n2,25\n"), schema)
    np.testing.assert_array_equal(features.numbers[:, 0], [1.5, np.nan, 2.25])


def test_escape_sequences_are_spelled_out_on_stdout(capsys):
    write_table([pd.DataFrame({"p_\x1b[2J": ["\x1b]0;a\x07"]})], None)
    assert capsys.readouterr().out == "p_\\x1b[2J\n\\x1b]0;a\\x07\n"
