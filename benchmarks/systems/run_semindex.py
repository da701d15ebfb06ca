"""semindex, through its Python API. VARIANT is the preset name."""

from harness import run_step

from semindex import Document, Indexer, read, read_vocabulary


def train_model(data_directory, model_directory, preset):
    vocabulary = read_vocabulary(data_directory / "vocabulary.tsv.gz")
    indexer = Indexer.train(read(data_directory / "train.jsonl"), vocabulary, preset=preset)
    indexer.save(model_directory)


def create_document(citation):
    return Document(
        id=citation["id"],
        title=citation["title"],
        text=citation["text"],
        journal=citation["journal"],
        year=citation["year"],
    )


def load_ranker(model_directory):
    indexer = Indexer.load(model_directory)

    def rank_labels(citations, limit):
        for suggestion in indexer.suggest(map(create_document, citations), limit=limit):
            yield ((heading.id, heading.score) for heading in suggestion.headings)

    return rank_labels


if __name__ == "__main__":
    run_step(train_model, load_ranker)
