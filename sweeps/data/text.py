"""Text as numbers: TF-IDF of word and character n-grams, reduced to a few inputs for a network.

The inputs are the leading singular vectors, which say what a text is about, and a ridge regression's
prediction of the target, which picks out the rare words that matter.
"""

import re
import unicodedata
from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np
lazy from scipy.sparse import csr_array

from nncore.arrays import Array

# Scripts that are written without spaces: Thai to Myanmar, Khmer, kana and Chinese characters.
# Each of their letters is a token, so that pairs of tokens stand in for words.
UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
TOKEN = re.compile(rf"[{UNSPACED}]|[^\W\d_{UNSPACED}]+|\d+|[^\w\s]")
HASHES = 1 << 21
MAX_CHARACTERS = 4000  # of one text; the rest is not read
CHARACTER_SECONDS = 5e-7  # for cost estimates
SUBWORD_SIZES = (3, 4)  # characters
MAX_TOKENS_FOR_SUBWORDS = 100  # on average; longer texts have enough whole words to go by
MAX_NGRAMS = 20_000
MAX_FITTED_ROWS, MAX_SVD_ROWS, BLOCK_ROWS = 30_000, 3000, 10_000
MAX_COMPONENTS = 12
RIDGE, RIDGE_FOLDS, RIDGE_STEPS = 2.0, 8, 12


class TextEncoder(NamedTuple):
    """One column's encoder, as fitted."""

    subword_sizes: Array  # the lengths of the character n-grams
    ngrams: Array  # the hashes of those that it knows, sorted
    idf: Array
    projection: Array  # (ngrams, inputs)
    center: Array  # (inputs,)

    def transform(self, texts: Array) -> Array:
        positions, texts = _factorize(texts)
        x = np.empty((len(texts), len(self.center)), np.float32)
        for start in range(0, len(texts), BLOCK_ROWS):
            counts = count_ngrams(texts[start : start + BLOCK_ROWS], self.subword_sizes.tolist(), self.ngrams)
            x[start : start + BLOCK_ROWS] = _tf_idf(counts, self.idf) @ self.projection
        return np.asarray(x[positions] - self.center)


def encoding_seconds(texts: Array) -> float:
    """An estimate for one of these rows, (rows, columns)."""
    return (
        CHARACTER_SECONDS
        * sum(min(len(text), MAX_CHARACTERS) for text in texts.ravel().tolist())
        / len(texts)
    )


def fit_text_encoder(
    texts: Array, targets: Array, weights: Array, units: Array, components: int
) -> tuple[TextEncoder, Array]:
    """The encoder and its inputs for these rows, which have `targets` of shape (rows, outputs).

    A row's own target must not reach its inputs, so it gets the prediction of a ridge regression that was
    fitted without its unit, which is its group or itself. New rows get the mean of those regressions.
    """
    rng = np.random.default_rng(0)
    sample = np.sort(rng.permutation(len(texts))[:MAX_FITTED_ROWS])
    tokens = np.mean([len(_tokens(text)) for text in texts[sample[:: 1 + len(sample) // 500]]])
    sizes = np.array(SUBWORD_SIZES if tokens <= MAX_TOKENS_FOR_SUBWORDS else (), int)
    positions, distinct = _factorize(texts[sample])
    counts = count_ngrams(distinct, sizes.tolist())[positions]
    frequency = np.bincount(counts.indices, minlength=1)
    repeated = np.flatnonzero(frequency > 1)
    ngrams = np.sort(repeated[np.argsort(-frequency[repeated], kind="stable")[:MAX_NGRAMS]]).astype(np.int32)
    idf = (1 + np.log((1 + len(sample)) / (1 + frequency[ngrams]))).astype(np.float32)
    matrix = _tf_idf(counts[:, ngrams], idf)

    parts = rng.permutation(units.max() + 1)[units] % RIDGE_FOLDS
    coefficients, intercepts = _ridge(matrix, targets[sample], weights[sample], parts[sample])
    projection = np.hstack([_singular_vectors(matrix, components, rng), coefficients.mean(axis=1)])
    encoder = TextEncoder(sizes, ngrams, idf, projection, np.zeros(projection.shape[1], np.float32))
    x = np.empty((len(texts), projection.shape[1]), np.float32)
    others = np.setdiff1d(np.arange(len(texts)), sample)
    x[sample] = matrix @ projection
    x[others] = encoder.transform(texts[others])
    predictions = (matrix @ coefficients.reshape(len(ngrams), intercepts.size)).reshape(-1, *intercepts.shape)
    predictions += intercepts - intercepts.mean(axis=0)
    x[sample, components:] = predictions[np.arange(len(sample)), parts[sample]]

    center, std = x.mean(axis=0), x.std(axis=0)
    std[:components] = std[:components].max(initial=0)  # the later vectors stay the fainter
    scale = np.where(std > 1e-6, std, np.inf)
    return encoder._replace(projection=projection / scale, center=center / scale), (x - center) / scale


def count_ngrams(texts: Array, subword_sizes: Sequence[int], known: Array | None = None) -> Any:
    """A sparse matrix of how often each text has each token, pair of tokens and piece of a token.

    Its columns are all hashes, or the `known` ones. Stored models depend on these hashes. scikit-learn's
    vectorizers cut every word up anew each time that it occurs, which is ten times slower.
    """

    def count(rows: Array, columns: Array, shape: tuple[int, int]) -> Any:
        """`rows` are sorted."""
        starts = rows.searchsorted(np.arange(shape[0] + 1))
        return csr_array((np.ones(len(rows), np.float32), columns, starts), shape)

    vocabulary: dict[str, int] = {}
    tokens = [[vocabulary.setdefault(token, len(vocabulary)) for token in _tokens(text)] for text in texts]
    rows, ids = _flatten(tokens)
    owners, hashes = _flatten([_hashes(token, subword_sizes) for token in vocabulary])
    words, firsts = hashes[owners.searchsorted(ids)], np.flatnonzero(rows[1:] == rows[:-1])
    # A text consists of terms: its tokens, and the pair that starts at each. A term consists of hashes.
    owners = np.concatenate([owners, len(vocabulary) + firsts])
    columns = np.concatenate([hashes, (words[firsts] * 1_000_003 + words[firsts + 1]) >> 7]) % HASHES
    if known is not None:
        hashes, columns = columns, known.searchsorted(columns.astype(known.dtype))
        is_known = np.concatenate([known, [-1]])[columns] == hashes
        owners, columns = owners[is_known], columns[is_known]
    terms, size = np.column_stack([ids, len(vocabulary) + np.arange(len(ids))]), len(vocabulary) + len(ids)
    by_term = count(owners, columns, (size, HASHES if known is None else len(known)))
    return count(rows.repeat(2), terms.ravel(), (len(texts), size)) @ by_term


def _factorize(texts: Array) -> tuple[Array, Array]:
    """Each text's position among the distinct ones, and those."""
    distinct: dict[str, int] = {}
    positions = np.array([distinct.setdefault(text, len(distinct)) for text in texts], np.intp)
    return positions, np.array(list(distinct), object)


def _tokens(text: str) -> list[str]:
    return TOKEN.findall(unicodedata.normalize("NFKC", text[:MAX_CHARACTERS]).casefold())


def _hashes(token: str, sizes: Sequence[int]) -> list[int]:
    """Of the token, and then of its pieces. Spaces mark its ends."""
    word = f" {token} "
    pieces = (word[start : start + size] for size in sizes for start in range(len(word) - size + 1))
    return [crc32(each.encode(errors="replace")) for each in (f"={token}", *pieces)]


def _flatten(lists: list[list[int]]) -> tuple[Array, Array]:
    """Each item's list, and the items."""
    lengths = np.fromiter(map(len, lists), np.int64)
    return np.repeat(np.arange(len(lists)), lengths), np.fromiter(chain.from_iterable(lists), np.int64)


def _tf_idf(matrix: Any, idf: Array) -> Any:
    """Turns the counts of the known n-grams into rows of unit length."""
    lengths = np.diff(matrix.indptr)
    matrix.data = (1 + np.log(matrix.data)) * idf[matrix.indices]
    squares = np.add.reduceat(np.square(matrix.data), matrix.indptr[:-1][lengths > 0])
    matrix.data /= np.sqrt(squares).repeat(lengths[lengths > 0])
    return matrix


def _singular_vectors(matrix: Any, count: int, rng: np.random.Generator) -> Array:
    """The leading right singular vectors of the centred matrix, (columns, count), by a randomised SVD."""
    matrix = matrix[np.sort(rng.permutation(matrix.shape[0])[:MAX_SVD_ROWS])]
    basis = rng.standard_normal((matrix.shape[0], count + 8), np.float32)
    for _ in range(2):
        basis = matrix @ (matrix.T @ (basis - basis.mean(axis=0)))
        basis = np.linalg.qr(basis - basis.mean(axis=0))[0]
    reduced = matrix.T @ (basis - basis.mean(axis=0))
    values, rotation = np.linalg.eigh(reduced.T @ reduced)
    vectors = (reduced @ rotation / np.sqrt(values.clip(1e-4)))[:, ::-1][:, :count]
    return np.pad(vectors, ((0, 0), (0, count - vectors.shape[1])))


def _ridge(matrix: Any, targets: Array, weights: Array, parts: Array) -> tuple[Array, Array]:
    """For each part, the ridge regression on all the other rows, by conjugate gradients on all at once.

    Returns coefficients (columns, parts, outputs) and intercepts (parts, outputs).
    """
    shape = RIDGE_FOLDS, targets.shape[1]
    fitted = (parts[:, None] != np.arange(RIDGE_FOLDS)) * (weights / (weights.mean() or 1))[:, None]
    fitted = np.repeat(fitted, shape[1], axis=1).astype(np.float32)
    y, total = np.tile(targets, RIDGE_FOLDS).astype(np.float32), fitted.sum(axis=0).clip(1e-9)

    def mean(values: Array) -> Array:
        return np.asarray((fitted * values).sum(axis=0) / total)

    direction = residual = matrix.T @ (fitted * (y - mean(y)))
    coefficients, norm = np.zeros_like(residual), np.square(residual).sum(axis=0)
    for _ in range(RIDGE_STEPS):
        change = matrix @ direction
        product = matrix.T @ (fitted * (change - mean(change))) + RIDGE * direction
        step = norm / (direction * product).sum(axis=0).clip(1e-20)
        coefficients += step * direction
        residual = residual - step * product
        previous, norm = norm, np.square(residual).sum(axis=0)
        direction = residual + norm / previous.clip(1e-20) * direction
    return coefficients.reshape(len(coefficients), *shape), mean(y - matrix @ coefficients).reshape(shape)
