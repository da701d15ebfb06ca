"""fastText with hierarchical softmax. Prediction is single-threaded, so each CPU runs a process."""

import fasttext
from harness import (
    CPU_COUNT,
    DEFAULT_PEER_LIMIT,
    map_in_forked_processes,
    normalize_text,
    read_records,
    run_step,
)

LABEL_PREFIX = "__label__"
BATCH_SIZE = 1000
worker_state = {}  # inherited by forked workers


def train_model(data_directory, model_directory):
    model_directory.mkdir()
    corpus_path = model_directory.with_suffix(".txt")
    with corpus_path.open("w", encoding="utf-8") as output_file:
        for citation in read_records(data_directory / "train.jsonl"):
            labels = (LABEL_PREFIX + label for label in citation["labels"])
            print(*labels, normalize_text(citation), file=output_file)
    classifier = fasttext.train_supervised(
        str(corpus_path),
        loss="hs",
        dim=100,
        epoch=50,
        lr=0.5,
        minCount=3,
        thread=CPU_COUNT,
        verbose=0,
    )
    classifier.save_model(str(model_directory / "model.bin"))


def predict_batch(start, limit):
    citations = worker_state["citations"][start : start + BATCH_SIZE]
    labels, scores = worker_state["classifier"].predict(
        [normalize_text(citation) for citation in citations],
        k=limit or DEFAULT_PEER_LIMIT,
        threshold=0 if limit else 0.01,
    )
    return labels, [row.tolist() for row in scores]


def rank_labels(citations, limit):
    worker_state["citations"] = citations
    tasks = [(start, limit) for start in range(0, len(citations), BATCH_SIZE)]
    for batch_labels, batch_scores in map_in_forked_processes(predict_batch, tasks):
        for labels, scores in zip(batch_labels, batch_scores, strict=True):
            yield zip((label.removeprefix(LABEL_PREFIX) for label in labels), scores, strict=True)


def load_ranker(model_directory):
    worker_state["classifier"] = fasttext.load_model(str(model_directory / "model.bin"))
    return rank_labels


if __name__ == "__main__":
    run_step(train_model, load_ranker)
