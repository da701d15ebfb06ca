"""Train the packaged language identifier, and overwrite its weights file.

Requires `pip install wordfreq` (Robyn Speer; its data is CC BY-SA 4.0), which supplies each
language's word frequencies. The English distribution is mostly biomedical: the training
citations, the MeSH names, and the MTSamples notes that `is_training_note` selects.
"""

import gzip
import json
import re
import unicodedata
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import numba
import numpy as np
from common import create_parser

from semindex.text import language
from semindex.text.normalization import encode_code_points

# The columns of the model: English first, and then the scripts in the order of `text/language.py`.
LATIN_GROUPS = ["en", "fr", "es", "de", "pt", "it", "nl", "sv,da,nb", "pl", "tr"]
LATIN_GROUPS += ["cs,sk", "fi", "hu", "ro", "sh,sl", "id", "vi"]
SCRIPT_GROUPS = ["el", "ru,uk,bg", "he", "ar,fa", "hi,bn,ta", "-", "zh,ja", "ko"]
SAMPLE_COUNT = 500_000  # sampled words per column
# Size of each column's whole-word lookup table.
WORD_COUNTS = [20_000] + [10_000] * 9 + [2_000] * 7
SMOOTHING_EXPONENT = 0.7  # applied to frequencies: titles have rarer words than body text
LEARNING_RATE = np.float32(0.15)
WORD_PATTERN = re.compile(r"[^\W\d_]+")
Frequencies = dict[str, float]


def read_records(path: Path) -> Iterator[dict]:
    with gzip.open(path, "rt") as lines:
        yield from map(json.loads, lines)


def read_texts(path: Path) -> list[str]:
    return [record["text"] for record in read_records(path)]


def is_training_note(text: str) -> bool:
    """Select half of MTSamples for training. The other half measures the false positive rate."""
    return zlib.crc32(text.encode()) % 2 == 0


def normalize_frequencies(weights: Frequencies, exponent: float = 1) -> Frequencies:
    total = sum(weight**exponent for weight in weights.values())
    return {word: weight**exponent / total for word, weight in weights.items()}


def mix_distributions(components: Iterable[tuple[float, Frequencies]]) -> Frequencies:
    mixture = Counter[str]()
    for mixture_weight, frequencies in components:
        mixture.update({word: mixture_weight * weight for word, weight in frequencies.items()})
    return normalize_frequencies(mixture)


def estimate_distribution(texts: Iterable[str]) -> Frequencies:
    return normalize_frequencies(
        Counter(WORD_PATTERN.findall(" ".join(texts).lower())), SMOOTHING_EXPONENT
    )


def read_wordfreq(language_code: str) -> Frequencies:
    import wordfreq

    frequencies = islice(wordfreq.get_frequency_dict(language_code).items(), 100_000)
    return {word: frequency for word, frequency in frequencies if WORD_PATTERN.fullmatch(word)}


def build_english_distribution(data_directory: Path) -> Frequencies:
    paths = sorted(data_directory.glob("mesh/train-*.jsonl.gz"))
    citations = [record for path in paths for record in islice(read_records(path), 0, None, 4)]
    notes = filter(is_training_note, read_texts(data_directory / "notes/mtsamples.jsonl.gz"))
    test_texts = read_texts(data_directory / "sentences/social-history/test.jsonl.gz")
    test_pattern = re.compile("|".join(re.escape(text) for text in test_texts if len(text) > 20))
    vocabulary_path = data_directory / "mesh/vocabulary.tsv.gz"
    vocabulary_text = gzip.decompress(vocabulary_path.read_bytes()).decode()
    return mix_distributions(
        [
            (0.20, normalize_frequencies(read_wordfreq("en"), SMOOTHING_EXPONENT)),
            (0.15, estimate_distribution(record["title"] for record in citations)),
            (0.20, estimate_distribution(record["text"] for record in citations)),
            (0.25, estimate_distribution(test_pattern.sub("", note) for note in notes)),
            (0.20, estimate_distribution([vocabulary_text])),
        ]
    )


def strip_accents(word: str) -> str:
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", word))


def get_root(word: str) -> str:
    """Return a prefix that cognates share, such as "pancreatitis" and "Pankreatitis"."""
    word = strip_accents(word).replace("ph", "f").replace("h", "").replace("ae", "e")
    return word.translate(str.maketrans("kyzw", "cicv"))[:5]


def sum_by_root(frequencies: Frequencies) -> Counter[str]:
    totals = Counter[str]()
    for word, weight in frequencies.items():
        totals[get_root(word)] += weight
    return totals


def adapt_to_domain(
    frequencies: Frequencies, boosts: Frequencies, english: Frequencies
) -> Frequencies:
    """Upweight cognates of biomedical words, which would otherwise be classified as English.

    Also add each word without accents and in NFD form, since both occur in input text.
    """
    adapted = Counter[str]()
    for word, weight in frequencies.items():
        if english.get(word, 0) < 10 * weight:  # otherwise it is quoted English
            boost = boosts.get(get_root(word), 1) if len(word) > 5 else 1
            weight = weight**SMOOTHING_EXPONENT * boost
            adapted[word] += 0.85 * weight
            adapted[strip_accents(word)] += 0.1 * weight
            adapted[unicodedata.normalize("NFD", word)] += 0.05 * weight
    return normalize_frequencies(adapted)


def select_common_words(groups: list[Frequencies], english: Frequencies) -> list[str]:
    """Return each group's 60 most frequent words that are three times rarer in all others."""

    def is_distinctive(word: str, group: Frequencies) -> bool:
        other_groups = [other for other in groups if other is not group]
        if group is not groups[language.ENGLISH]:
            other_groups.append(english)
        return all(
            3 * other.get(spelling, 0) < group[word]
            for other in other_groups
            for spelling in (word, strip_accents(word))
        )

    def select_words(group: Frequencies) -> Iterator[str]:
        ranked_words = sorted(group, key=group.get, reverse=True)
        return islice((word for word in ranked_words if is_distinctive(word, group)), 60)

    return [" ".join(select_words(group)) for group in groups]


@numba.njit
def fit_weights(characters, word_indptr, word_indices, target_columns, column_count):
    """Return softmax regression weights after one AdaGrad epoch over the sampled words."""
    weights = np.zeros((language.BUCKET_COUNT, column_count), np.float32)
    squared_gradient_sums = np.full(weights.shape, 1, np.float32)
    features = np.empty(language.MAX_FEATURE_COUNT, np.uint32)
    logits = np.empty(column_count, np.float32)
    for sample_index, word_index in enumerate(word_indices):
        word = characters[word_indptr[word_index] : word_indptr[word_index + 1]]
        feature_count = language.hash_ngrams(word, features)
        logits[:] = 0
        for feature in features[:feature_count]:
            for column in range(column_count):
                logits[column] += weights[feature, column]
        gradient = np.exp(logits - logits.max())
        gradient /= gradient.sum()
        gradient[target_columns[sample_index]] -= 1
        for feature in features[:feature_count]:
            for column in range(column_count):
                squared_gradient_sums[feature, column] += gradient[column] * gradient[column]
                scale = np.sqrt(squared_gradient_sums[feature, column])
                weights[feature, column] -= LEARNING_RATE * gradient[column] / scale
    return weights


@numba.njit
def hash_word(letters):
    return language.hash_word(letters)


def pad_word(word: str) -> str:
    return f" {word[: language.MAX_WORD_LENGTH]} "


def build_word_table(distributions: list[Frequencies]) -> dict[str, np.ndarray]:
    """Return the log-likelihoods of frequent words, relative to the most likely language."""
    words = {
        hash_word(encode_code_points(pad_word(word))): word
        for distribution, count in zip(distributions, WORD_COUNTS, strict=True)
        for word, _ in Counter(distribution).most_common(count)
    }
    hashes = sorted(words)
    probabilities = np.array(
        [
            [distribution.get(words[word_hash], 0) for distribution in distributions]
            for word_hash in hashes
        ]
    )
    scores = np.log(probabilities + 1e-7) / SMOOTHING_EXPONENT
    relative_scores = (scores - scores.max(axis=1, keepdims=True)).clip(-6)
    scores = (2 * relative_scores).round() / 2  # multiples of 0.5 in [-6, 0] compress well
    return {"word_hashes": np.array(hashes, np.uint32), "word_weights": quantize_weights(scores)}


def quantize_weights(weights: np.ndarray) -> np.ndarray:
    return (weights / language.WEIGHT_SCALE).round().clip(-127, 127).astype(np.int8)


def train_ngram_weights(distributions: list[Frequencies]) -> np.ndarray:
    """Return weights of shape (buckets, columns), fitted to words sampled from each column."""
    rng = np.random.default_rng(0)
    words = list[str]()
    samples = []
    for distribution in distributions:
        probabilities = list(distribution.values())
        samples.append(len(words) + rng.choice(len(probabilities), SAMPLE_COUNT, p=probabilities))
        words += map(pad_word, distribution)
    order = rng.permutation(SAMPLE_COUNT * len(samples))
    weights = fit_weights(
        encode_code_points("".join(words)),
        np.cumsum([0, *map(len, words)]),
        np.concatenate(samples)[order],
        order // SAMPLE_COUNT,
        len(samples),
    )
    return weights - np.median(weights, axis=1, keepdims=True)  # zeros compress well


def main() -> None:
    parser = create_parser(__doc__, "mesh/, notes/ and sentences/")
    english = build_english_distribution(parser.parse_args().data_directory)
    groups = [
        mix_distributions((1, read_wordfreq(code)) for code in group.split(",") if code != "-")
        for group in LATIN_GROUPS + SCRIPT_GROUPS
    ]
    general_english = groups[language.ENGLISH]
    general_roots = sum_by_root(normalize_frequencies(general_english, SMOOTHING_EXPONENT))
    boosts = {
        root: min(max(2 * weight / (general_roots[root] + 1e-6), 1), 10)
        for root, weight in sum_by_root(english).items()
    }
    non_english_groups = groups[1 : len(LATIN_GROUPS)]
    distributions = [english]
    distributions += [
        adapt_to_domain(group, boosts, general_english) for group in non_english_groups
    ]
    np.savez_compressed(
        language.MODEL_PATH,
        **build_word_table(distributions),
        ngram_weights=quantize_weights(train_ngram_weights(distributions)),
        common_words=np.array(select_common_words(groups, english)),
    )


if __name__ == "__main__":
    main()
