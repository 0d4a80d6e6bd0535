"""One table, saved in many ways."""

import gzip
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from sweeps import system
from sweeps.columns import target
from sweeps.data.new_rows import read_new_rows
from sweeps.errors import SweepsError
from sweeps.io import delimited, source


def csv(frame, **options):
    return frame.to_csv(index=False, lineterminator="\n", **options)


def with_line(text, place, line):
    lines = text.splitlines()
    return "\n".join([*lines[:place], line, *lines[place:]]) + "\n"


def formatted(frame, marks):
    def spell(value):
        return f"{value:,}".translate(str.maketrans(",.", marks))

    return frame.assign(**{name: frame[name].map(spell, "ignore") for name in ("amount", "ratio", "visits")})


SPELLINGS = {
    "plain": csv,
    "tabs": lambda f: csv(f, sep="\t"),
    "bars": lambda f: csv(f, sep="|"),
    "decimal commas": lambda f: csv(f, sep=";", decimal=","),
    "thousands commas": lambda f: csv(formatted(f, ",.")),
    "thousands points": lambda f: csv(formatted(f, ".,"), sep=";"),
    "thousands spaces": lambda f: csv(formatted(f, "\u00a0,"), sep=";"),
    "currency": lambda f: csv(f.assign(amount=f.amount.map("${}".format))),
    "brackets": lambda f: csv(f.assign(amount=[f"({-a})" if a < 0 else a for a in f.amount])),
    "bom": lambda f: csv(f).encode("utf-8-sig"),
    "utf-16": lambda f: csv(f, sep="\t").encode("utf-16"),
    "windows": lambda f: csv(f).replace("\n", "\r\n").encode("cp1252"),
    "old mac": lambda f: csv(f).replace("\n", "\r"),
    "decomposed": lambda f: csv(f).replace("ö", "o\u0308"),
    "quoted": lambda f: csv(f, quoting=1),
    "spaces": lambda f: csv(f, sep=";").replace("New York, NY", '"New York, NY"').replace(";", ", "),
    "question marks": lambda f: csv(f, na_rep="?"),
    "title": lambda f: "Customers, 2024\n\n" + csv(f, sep=";", decimal=","),
    "empty rows": lambda f: with_line(with_line(csv(f), 5, ",,,,,,"), 9, "  ") + "\n\n",
    "second header": lambda f: with_line(csv(f), 9, "Region two\n" + ",".join(f.columns)),
    "units": lambda f: with_line(csv(f), 1, "EUR,,count,,,,"),
    "totals": lambda f: csv(f) + "Total,1,2,,,,\n",
    "trailing separator": lambda f: csv(f).replace("\n", ",\n"),
    "upper-case names": lambda f: csv(f.rename(columns=str.upper)),
    "row index": lambda f: f.to_csv(),
    "R row names": lambda f: f.to_csv(index_label=False),
    "yes and no": lambda f: csv(f.assign(active=f.active.map({True: "YES", False: "no"}))),
    "day first": lambda f: csv(f, date_format="%d/%m/%Y"),
    "month first": lambda f: csv(f, date_format="%m/%d/%y"),
    "month names": lambda f: csv(f, date_format="%b %d, %Y"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_csv_gives_the_table_of_its_frame(read, customers, spelling):
    table = read(SPELLINGS[spelling](customers))
    np.testing.assert_array_equal(table.features.numbers[:, :3], customers.iloc[:, :3])
    assert table.fingerprint == read(customers).fingerprint


def test_other_formats_give_the_same_table(read, save, customers, tmp_path):
    customers.set_axis(range(5, 205, 5)).sample(frac=1).sort_index().to_parquet(tmp_path / "t.parquet")
    customers.to_excel(tmp_path / "t.xlsx", index=False, startrow=2, startcol=1)
    packed = save(gzip.compress(csv(customers).encode()), "T.CSV.GZ")
    for path in (tmp_path / "t.parquet", tmp_path / "t.xlsx", packed):
        assert read(path).fingerprint == read(customers).fingerprint


def test_the_fingerprint_follows_the_content(read, customers):
    changed = [
        customers,
        customers.assign(amount=customers.amount.mask(customers.index == 3, 0)),
        customers.assign(city=customers.city.replace("Köln", "Lyon")),
        customers.assign(y=customers.y.to_numpy()[::-1]),
    ]
    assert len({read(frame).fingerprint for frame in changed}) == len(changed)


def test_the_sheet_with_the_target_is_read_unless_one_is_named(read, customers, tmp_path):
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as book:
        pd.DataFrame({"about": ["notes"]}).to_excel(book, sheet_name="notes", index=False)
        customers.to_excel(book, sheet_name="all", index=False)
        customers[:20].to_excel(book, sheet_name="half", index=False)
    assert len(read(path).y) == 40
    assert "'half'" in read(path).warnings[0]
    assert len(read(path, sheet="half").y) == len(read(path, sheet=3).y) == 20
    with pytest.raises(SweepsError, match="Did you mean 'half'"):
        read(path, sheet="halfs")


def test_arrays_and_numpy_files(read, tmp_path):
    images, labels = np.random.default_rng(0).random((20, 2, 3)), np.arange(20) % 2
    np.savez(tmp_path / "t.npz", X=images, y=labels)
    for rows in (tmp_path / "t.npz", np.column_stack([images.reshape(20, 6), labels])):
        table = read(rows, target=None)
        np.testing.assert_array_equal(table.features.numbers, images.reshape(20, 6))
        np.testing.assert_array_equal(table.y, labels)


def test_a_file_without_a_header_goes_by_position(read):
    table = read(
        "".join(f"{1000025 + 997 * row},{row % 7},{'ab'[row % 2]}\n" for row in range(20)), target="2"
    )
    assert [column.kind for column in table.schema.columns] == ["ignored", "number"]
    assert len(table.y) == 20


def test_repeated_names_are_told_apart(read):
    table = read("a,a,y\n" + "".join(f"{row % 3},{row % 4},{row % 2}\n" for row in range(10)))
    assert table.schema.number_names == ("a", "a.1")


def test_short_rows_keep_their_place(read):
    table = read("y,a,b\n0,1,2\n1,3\n0,4,5\n1,6,7\n0,8,9\n1,2\n")
    np.testing.assert_array_equal(
        table.features.numbers.T, [[1, 3, 4, 6, 8, 2], [2, np.nan, 5, 7, 9, np.nan]]
    )


@pytest.mark.parametrize(
    "cell", ["a|b|c|d|e", "a;b;c;d;e", '"a\nb, c"', '"a ""b"""', '"a \\"b\\", c"', '5" nail']
)
def test_text_does_not_sway_the_dialect(read, cell):
    table = read("a,b,tags,y\n" + "".join(f"{row % 3},{row % 4},{cell},{row % 2}\n" for row in range(250)))
    assert table.schema.number_names == ("a", "b")
    assert len(table.y) == 250


def test_a_column_that_turns_to_text_in_a_later_block(read):
    filler = "z" * 1000
    cells = ["1.50", "2.50"] * 2200 + ["other"] * 200
    table = read("x,filler,y\n" + "".join(f"{cell},{filler},{row % 2}\n" for row, cell in enumerate(cells)))
    assert table.schema.columns[0].levels == ("1.50", "2.50", "other")


def test_reading_options(read):
    table = read(("цвет y\n" + "синий 0\nбелый 1\n" * 4).encode("cp1251"), encoding="cp1251", separator=" ")
    assert table.schema.columns[0].levels == ("белый", "синий")


def test_a_very_long_cell(read):
    assert len(read("x,text,y\n1," + "z" * 200_000 + ",0\n" + "1,a,0\n2,b,1\n" * 3).y) == 7


def test_a_stated_encoding_holds_beyond_the_sample(read, monkeypatch):
    monkeypatch.setattr(delimited, "SAMPLE_BYTES", 20)
    content = ("c,y\n" + "a,0\nb,1\n" * 9 + "é,0\n").encode("cp1252")
    with pytest.raises(SweepsError, match="encoding="):
        read(content)
    assert read(content, encoding="cp1252").schema.columns[0].levels == ("a", "b", "é")


ROWS = "1,a,0\n2,b,1\n" * 4
QUOTED_ROWS = '1,"a,b",0\n2,"b",1\n' * 4


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "t.csv", "is empty"),
        ("x,z,y\n", "t.csv", "0 sample"),
        ("x,z,yy\n" + ROWS, "t.csv", "Did you mean 'yy'"),
        ("x,z,y\n" + ROWS + "1,a,b,0\n", "t.csv", "Row 10 has more cells"),
        ("x,y,z\n" + QUOTED_ROWS + '1,a,"0\n' + ROWS, "t.csv", "row 10 opens a quote"),
        ("x,z,y\n" + QUOTED_ROWS + '1,"a,0\n' + ROWS, "t.csv", "row 10 opens a quote"),
        ("x;y\n" + "1,234;0\n2,345;1\n" * 4, "t.csv", "Set decimal"),
        ("x,y\n" + "01/02/2024,0\n03/04/2024,1\n" * 4, "t.csv", "Set day_first"),
        (bytes(range(256)), "t.csv", "not text"),
        ("not packed", "t.csv.gz", "Cannot read"),
        ("not a workbook", "t.xlsx", "Cannot open"),
        ("not parquet", "t.parquet", "not a whole Parquet"),
        ("not numpy", "t.npz", "damaged"),
        ("[1]", "t.jsonl", "one JSON object"),
        ("[" * 100_000, "t.jsonl", "one JSON object"),
        ("not a zip", "t.zip", "Cannot read"),
        ("{}", "t.json", "Save it as CSV"),
    ],
)
def test_refusals_name_the_cause(read, save, content, name, message):
    with pytest.raises(SweepsError, match=message):
        read(save(content, name))


def test_a_missing_file_suggests_its_neighbour(read, save):
    with pytest.raises(SweepsError, match=r"Did you mean 'table\.csv'"):
        read(save("x").with_name("tabel.csv"))


@pytest.mark.parametrize(
    ("limit", "value", "message"),
    [
        ("MAX_ROWS", 30, "more than 30 rows"),
        ("MAX_COLUMNS", 3, "7 columns"),
        ("MAX_CLASSES", 1, "2 classes"),
        ("available_memory", lambda: 100, "GB of memory"),
    ],
)
def test_limits(read, customers, monkeypatch, limit, value, message):
    monkeypatch.setattr({"available_memory": system, "MAX_CLASSES": target}.get(limit, source), limit, value)
    with pytest.raises(SweepsError, match=message):
        read(customers)


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1251", ["да", "нет"]),
        ("cp1253", ["ναι", "όχι"]),
        ("cp1250", ["Łódź", "Wrocław"]),
        ("cp1250", ["Dvořák", "Budějovice"]),
        ("cp1254", ["hayır", "Eskişehir"]),
        ("shift_jis", ["はい", "東京"]),
        ("gbk", ["是", "北京"]),
    ],
)
def test_another_code_page_is_refused_until_it_is_named(read, save, encoding, words):
    content = ("x,y\n" + "".join(f"{row % 7},{words[row % 2]}\n" for row in range(20))).encode(encoding)
    with pytest.raises(SweepsError, match="encoding="):
        read(content)
    schema = read(content, encoding=encoding, target="x").schema
    assert schema.columns[0].levels == tuple(sorted(words))
    assert next(read_new_rows(save(content), schema))[0].codes.min() == 0


def test_western_text_is_read(read):
    words = [
        "Größe",
        "informações",
        "créée",
        "Tromsø",
        "¿Qué?",
        "25 °C",
        "£5 m²",
        "così",
        "Hämäläinen",
        "l’été",
    ]
    content = ("x,y\n" + "".join(f"{word},{row % 2}\n" for row, word in enumerate(words * 3))).encode(
        "cp1252"
    )
    assert read(content).schema.columns[0].levels == tuple(sorted(words))


def test_mysql_escapes_and_nulls(read):
    table = read("x,item,y\n" + '1,"12\\" pipe, red","Y"\n2,"bolt","N"\n\\N,"bolt",\\N\n' * 4)
    assert table.schema.columns[1].levels == ('12" pipe, red', "bolt")
    assert (len(table.y), table.rows_without_target) == (8, 4)


@pytest.mark.parametrize("separator", ["\t", ","])
@pytest.mark.parametrize("quoted", [(5, 25), (5, 6), (5,)])
def test_lone_quotes_swallow_no_rows(read, separator, quoted):
    rows = [[row % 7, '"' if row in quoted else "a", row % 2] for row in range(30)]
    table = read("".join(separator.join(map(str, row)) + "\n" for row in [["x", "item", "y"], *rows]))
    assert (len(table.y), table.schema.columns[1].levels) == (30, ('"', "a"))


def test_a_late_lone_quote_is_refused_until_quotes_are_off(read):
    content = "x,z,y\n" + ROWS * 200 + ('1,",0\n' + ROWS) * 2
    with pytest.raises(SweepsError, match=r"row 1602 opens a quote.*quotes=False"):
        read(content)
    assert len(read(content, quotes=False).y) == 1618


def test_prose_over_several_lines_is_one_cell(read):
    assert len(read("text,y\n" + '"Well,\nyes, it is,\nI think",0\n"No, never\nagain",1\n' * 4).y) == 8


def test_training_says_which_rows_it_leaves_out(read):
    table = read("z,x,y\n,kg,m\n" + "a,1,0\nb,2,1\n" * 4 + ",,\n# checked,,\nTotal,12,4\n")
    assert len(table.y) == 8
    for row, warning in zip(("Row 2 ", "row 11 ", "Row 13 "), table.warnings, strict=True):
        assert row in warning


def test_merged_cells_fill_their_rows_and_hidden_sheets_are_passed_over(read, tmp_path):
    book = openpyxl.Workbook()
    book.active.sheet_state = "hidden"
    for sheet, rows in ((book.active, 6), (book.create_sheet("shown"), 12)):
        sheet.append(["site", "x", "y"])
        for row in range(rows):
            sheet.append([f"s{row // 3}", row % 5, row % 2])
        for top in range(2, rows, 3):
            sheet.merge_cells(f"A{top}:A{top + 2}")
    book.save(path := tmp_path / "t.xlsx")
    assert read(path, group="site").groups.tolist() == np.repeat(range(4), 3).tolist()
    assert len(set(read(path, group="site", fill_merged=False).groups)) == 12
    assert len(read(path, sheet="Sheet").y) == 6


def test_a_stored_index_is_neither_feature_nor_target(read, tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).random((20, 3)), pd.Index(np.sin(range(20)), name="key"))
    frame.to_parquet(path := tmp_path / "t.parquet")
    table = read(path, target=None, order_by="key")
    assert (table.schema.target, table.schema.number_names) == ("2", ("0", "1"))
    with pytest.raises(SweepsError, match="stored index"):
        read(path, target="key")


def test_a_partitioned_folder(read, customers, tmp_path):
    customers.to_parquet(folder := tmp_path / "parts", partition_cols=["y"])
    (folder / "_SUCCESS").touch()
    assert read(folder).fingerprint == read(customers.sort_values("y", kind="stable")).fingerprint


def test_a_zip_must_hold_one_table(read, tmp_path):
    with zipfile.ZipFile(path := tmp_path / "t.zip", "w") as archive:
        for name in ("a.csv", "README.txt", "__MACOSX/._a.csv"):
            archive.writestr(name, "x,z,y\n" + ROWS)
    assert len(read(path).y) == 8
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("b.csv", "x,z,y\n" + ROWS)
    with pytest.raises(SweepsError, match="one table"):
        read(path)


def test_small_files_that_would_fill_the_memory_are_refused(read, save, tmp_path, monkeypatch):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["AX1000000"] = "y", 1
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(SweepsError, match="reach row 1,000,000 and column 50"):
        read(tmp_path / "t.xlsx")
    with pytest.raises(SweepsError, match="longer than 4 MB"):
        read("x,z,y\n" + ROWS + "1," + "z" * 10_000_000 + ",0\n")
    monkeypatch.setattr(source, "MAX_ROWS", 1_000_000)
    with pytest.raises(SweepsError, match="more than 1,000,000 rows"):
        delimited.read_sample(save(gzip.compress(ROWS.encode() * 200_000), "t.csv.gz"))
