import numpy as np
import pandas as pd
import pytest

import sweeps
from sweeps.data.text import count_ngrams, fit_text_encoder

ENGLISH = " ", ["great", "lovely"], ["awful", "broken"], ["the", "box", "came", "on", "time", "blue"]
JAPANESE = "", ["最高", "素敵"], ["最悪", "故障"], ["商品", "が", "届き", "ました", "箱", "は", "青い"]


def reviews(language, rows, seed):
    (separator, good, bad, filler), rng = language, np.random.default_rng(seed)
    y = rng.integers(2, size=rows)
    words = ([*rng.choice(filler, 8), rng.choice(good if each else bad)] for each in y)
    return pd.DataFrame({"review": [separator.join(rng.permutation(each)) for each in words], "y": y})


@pytest.mark.parametrize("language", [ENGLISH, JAPANESE], ids=["English", "Japanese"])
def test_a_table_of_text_alone_is_learned_and_stored_without_pickle(tmp_path, language):
    sweeps.run(reviews(language, 300, 0), target="y", name="r", trials=1, track=False, directory=tmp_path)
    new, file = reviews(language, 100, 1), tmp_path / "studies/r/model.npz"
    assert (sweeps.load(file).predict(new).prediction == new.y).mean() > 0.95
    assert all(array.dtype != object for array in np.load(file, allow_pickle=False).values())
    odd = sweeps.load(file).predict(pd.DataFrame({"review": [None, "", "\U0001f600", "x" * 50_000]}))
    assert np.isfinite(odd.p_1).sum() == 4


@pytest.mark.parametrize("copies", [1, 5])
def test_neither_a_rows_target_nor_its_groups_reaches_its_inputs(copies):
    rng = np.random.default_rng(0)
    texts = np.array([" ".join(map(str, each)) for each in rng.integers(1500, size=(1000, 6))], object)
    y, units = rng.normal(size=(1000, 1)), np.arange(1000).repeat(copies)
    _, x = fit_text_encoder(texts[units], y[units], np.ones(len(units)), units, 4)
    assert abs(np.corrcoef(x[:, -1], y[units, 0])[0, 1]) < 0.12


def test_case_and_width_do_not_count_and_the_hashes_never_change():
    counts = count_ngrams(np.array(["Red BOX", "red \uff42\uff4f\uff58"], object), [3])
    first, second = (sorted(counts[[row]].indices) for row in range(2))
    assert first == second == [1322, 89999, 155314, 165433, 358909, 608314, 715294, 880200, 1904977]
