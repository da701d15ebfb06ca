"""Classify a preset's errors on two sources held out of training. No test file is read."""

from collections import Counter

from common import create_parser, print_table_header, print_table_row
from document_sets import load_mesh_training_set

from semindex import Indexer
from semindex.data.mesh import CHECK_TAGS
from semindex.data.scores import compute_f1
from semindex.evaluation.report import FREQUENCY_BANDS

HOLDOUT_SOURCES = ("zelliott/maple", "NCBI-Codeathons/pubmed-codeathon-team1")
COLUMN_NAMES = ("Expected", "Not a candidate", "Below threshold", "False positive")
CHECK_TAG_ROW = "check tags"
ADJACENT_ROW = "parent-child confusion"


def is_held_out(document):
    """Return whether `document` was indexed manually and is from one of the broadest sources."""
    source = document.record.cells[document.record.columns.index("source")]
    return source in HOLDOUT_SOURCES and not document.is_automated and document.year < 2022


def count_errors(indexer, vocabulary, documents):
    """Return label counts keyed by (row name, column name)."""
    parents = vocabulary.build_parent_lists()

    def get_frequency_band(label):
        if vocabulary.concepts[label].id in CHECK_TAGS:
            return CHECK_TAG_ROW
        frequency = indexer.label_frequencies[label]
        return next(
            band for band, min_frequency in FREQUENCY_BANDS.items() if frequency >= min_frequency
        )

    def is_adjacent(label, other_labels):
        return any(other in parents[label] or label in parents[other] for other in other_labels)

    counts = Counter()
    suggestions = indexer.suggest(documents, threshold=0)
    for document, suggestion in zip(documents, suggestions, strict=True):
        scores = {
            vocabulary.label_indices[heading.id]: heading.score for heading in suggestion.headings
        }
        predicted = {label for label in scores if scores[label] >= indexer.manifest.threshold}
        expected = set(map(vocabulary.find_label_index, document.labels))
        false_negatives = expected - predicted
        false_positives = predicted - expected
        # For each column: its labels, and the errors of the opposite type.
        columns = [
            (expected, ()),
            (false_negatives - scores.keys(), false_positives),
            (false_negatives & scores.keys(), false_positives),
            (false_positives, false_negatives),
        ]
        for column_name, (labels, opposite_errors) in zip(COLUMN_NAMES, columns, strict=True):
            for label in labels:
                counts["all", column_name] += 1
                counts[get_frequency_band(label), column_name] += 1
                if is_adjacent(label, opposite_errors):
                    counts[ADJACENT_ROW, column_name] += 1
    return counts


def print_error_table(counts, document_count):
    print_table_header(f"{document_count:,} citations", *COLUMN_NAMES)
    for row_name in "all", CHECK_TAG_ROW, *FREQUENCY_BANDS, ADJACENT_ROW:
        row_counts = (counts[row_name, column_name] for column_name in COLUMN_NAMES)
        print_table_row(row_name, *(f"{count:,}" if count else "" for count in row_counts))
    support, non_candidate_count, below_threshold_count, false_positive_count = (
        counts["all", column_name] for column_name in COLUMN_NAMES
    )
    true_positive_count = support - non_candidate_count - below_threshold_count
    micro_f1 = compute_f1(true_positive_count, true_positive_count + false_positive_count, support)
    print(f"micro-F1 {micro_f1:.3f}, candidate recall {1 - non_candidate_count / support:.3f}")


def main():
    parser = create_parser(__doc__, "mesh/")
    parser.add_argument("--preset", default="default", help="preset to train")
    arguments = parser.parse_args()
    documents, vocabulary = load_mesh_training_set(arguments.data_directory)
    holdout = [document for document in documents if is_held_out(document)]
    training_documents = [document for document in documents if not is_held_out(document)]
    indexer = Indexer.train(training_documents, vocabulary, preset=arguments.preset)
    print_error_table(count_errors(indexer, vocabulary, holdout), len(holdout))


if __name__ == "__main__":
    main()
