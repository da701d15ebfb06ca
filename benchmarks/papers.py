"""Reproduce the B-CNN paper's experiments with `compare`. See docs/papers.md."""

from pathlib import Path

import numpy as np
import torch
from common import create_parser, print_table_header, print_table_row
from document_sets import load_paper_datasets, load_wikipedia_categories, override_preset

from semindex import Aids, Indexer, compare
from semindex.indexing.presets import PRESETS
from semindex.text.batch import Batch

CLASSIFIERS = ("lda", "nb", "lr", "svm-linear", "svm-rbf")
NETWORKS = ("dbc", "hc", "cnn-dbn", "bcnn-paper")
METHODS = ("pm", *CLASSIFIERS, "mti-style", "meshup-style", *NETWORKS, "default")
REPRESENTATIONS = {
    **{
        f"{classifier}-{features}": PRESETS[f"{classifier}-{features}"]
        for classifier in CLASSIFIERS
        for features in ("bow+", "dse")
    },
    "rdsm": PRESETS["rdsm"],
    "hc on BOW+": override_preset(PRESETS["hc"], merge_mode="bag"),
    "bcnn-paper, sigmoid": override_preset(PRESETS["bcnn-paper"], activation="sigmoid"),
}
HOLDOUT_SIZE = 500


def format_f1_scores(table, method):
    for result in table.standings:
        if result.method == method and result.means:
            return f"{result.means['micro_f1']:.3f} / {result.means['macro_f1']:.3f}"
    return "failed"


def run_comparison(datasets, methods, output_directory, **options):
    """Print micro-F1 / macro-F1 for each method and dataset, and the Friedman test."""
    comparison = compare(datasets, methods, output_directory, **options)
    print_table_header("", *(table.dataset for table in comparison.tables), "Mean rank")
    for method in methods:
        cells = (format_f1_scores(table, method) for table in comparison.tables)
        print_table_row(method, *cells, f"{comparison.friedman.mean_ranks.get(method, 0):.1f}")
    print(comparison.friedman, flush=True)


def compute_mean_cosine(preset, documents, aids):
    """Return the mean pairwise cosine similarity of held-out documents in the top hidden layer."""
    holdout = documents[:HOLDOUT_SIZE]
    model = Indexer.train(documents[HOLDOUT_SIZE:], preset=preset, aids=aids)._model
    [scorer] = model.scorers
    batch = Batch.from_documents(
        holdout, model.dictionary, model.dictionary.compute_idf(), use_bigrams=False
    )
    sequences = scorer.parameters.encoder.encode_batch(batch)
    network = scorer.network
    visible_units, _ = network.compute_visible_layer(sequences, network.embed_sequences(sequences))
    hidden_units = network.boltzmann_machine(visible_units.sigmoid())
    unit_vectors = torch.nn.functional.normalize(hidden_units).cpu().numpy()
    similarities = unit_vectors @ unit_vectors.T
    return similarities[np.triu_indices(len(holdout), 1)].mean()


def main():
    parser = create_parser(__doc__, "documents/, mesh/ and wikipedia/")
    parser.add_argument("--out", type=Path, default=Path("build/papers"), help="output directory")
    parser.add_argument("--documents", type=int, default=5000, help="maximum size of each dataset")
    parser.add_argument("--splits", type=int, default=1, help="split count; the paper uses 10")
    parser.add_argument("--epochs", type=int, default=12, help="number of training epochs")
    arguments = parser.parse_args()
    datasets = load_paper_datasets(arguments.data_directory, arguments.documents)
    wikipedia = load_wikipedia_categories(arguments.data_directory)
    aids = Aids(wikipedia=wikipedia, epochs=arguments.epochs)
    options = {"splits": arguments.splits, "aids": aids}
    # The paper compares representations on these two datasets only.
    representation_datasets = {name: datasets[name] for name in ("ohsumed", "biotext")}
    run_comparison(representation_datasets, REPRESENTATIONS, arguments.out / "features", **options)
    run_comparison(datasets, METHODS, arguments.out / "methods", **options)
    for name, dataset in representation_datasets.items():
        dbm_cosine = compute_mean_cosine("bcnn-paper", dataset.documents, aids)
        dbn_cosine = compute_mean_cosine("cnn-dbn", dataset.documents, aids)
        print(f"{name}: mean cosine {dbm_cosine:.3f} with a DBM, {dbn_cosine:.3f} with a DBN")


if __name__ == "__main__":
    main()
