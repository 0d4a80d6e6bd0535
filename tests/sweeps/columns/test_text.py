"""Which columns are text, and how their cells reach the features."""

import hashlib
import uuid
from itertools import product

import pandas as pd
import pytest

from sweeps.data.new_rows import read_new_rows
from sweeps.data.profile import profile


def phrases(*choices, joiner=" "):
    return [joiner.join(parts) for parts in product(*map(str.split, choices))]


TITLES = phrases(
    "senior junior lead chief deputy acting", "clerk nurse analyst driver cook vet pilot guard baker"
)
HASHES = [hashlib.sha256(bytes([row])).hexdigest() for row in range(60)]


@pytest.mark.parametrize(
    "cells",
    [
        TITLES,
        [
            f"{number} {street} St."
            for number, street in enumerate(phrases("Old New Upper", "Elm Oak Mill Bay"))
        ],
        phrases("この あの 新しい", "商品は 店は", "最高です 残念でした 普通", joiner=""),
        phrases("очень совсем довольно", "хороший плохой новый", "товар дом"),
        phrases("बहुत थोड़ा काफी", "अच्छा बुरा नया", "खाना काम"),
        phrases("red blue green", "wool silk cotton", "hat scarf", joiner="|"),
    ],
)
def test_words_are_text(read_column, cells):
    column, table = read_column(cells)
    assert column.kind == "text"
    assert table.features.texts[:, 0].tolist() == cells


@pytest.mark.parametrize(
    "cells",
    [
        HASHES,
        [str(uuid.UUID(each[:32])) for each in HASHES],
        [f"{title.replace(' ', '.')}@example.com" for title in TITLES],
        [f"https://example.com/{title.replace(' ', '/')}" for title in TITLES],
        [f"AB-{row:04}-X" for row in range(60)],
        [f"Customer {row}" for row in range(60)],
        [f"顧客{row}" for row in range(60)],
    ],
)
def test_identifiers_are_not(read_column, cells):
    assert read_column(cells)[0].why == "a row identifier"


def test_only_many_wordlike_levels_get_ngrams(read_column):
    assert read_column(TITLES * 3)[0].model_dump(include={"kind", "ngrams"}) == {
        "kind": "category",
        "ngrams": True,
    }
    assert not read_column(TITLES[:20] * 3)[0].ngrams
    assert not read_column([f"shop {row % 50}" for row in range(150)])[0].ngrams


def test_a_table_of_text_alone(read):
    frame = pd.DataFrame({"title": [None, TITLES[0], *TITLES], "y": [1, 0] + [0, 1] * 27})
    table = read(frame, frame[:2])
    assert table.features.texts[[0, 1, -2, -1], 0].tolist() == ["", TITLES[0]] * 2
    assert profile(table)["duplicate_rows"] == 1
    assert read(frame.replace("lead cook", "head cook"), frame[:2]).fingerprint != table.fingerprint
    [(features, _)] = read_new_rows(pd.DataFrame({"title": ["night nurse", "N/A"]}), table.schema)
    assert features.texts.tolist() == [["night nurse"], [""]]


def test_the_kind_can_be_stated(read_column):
    assert read_column(["a", "b"] * 5, kinds={"x": "text"})[1].schema.text_names == ("x",)
