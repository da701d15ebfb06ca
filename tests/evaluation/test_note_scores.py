"""The macro average of the sentence-level report."""

from semindex import evaluate_notes


def test_macro_auc_of_zero_is_distinct_from_undefined(tagger):
    records = [
        {"text": "Lungs are clear.", "labels": ["SMOKER:current"]},
        {"text": "Smokes a pack a day.", "labels": []},
    ]
    assert evaluate_notes(records, tagger).sentences.macro.auc == 0
    assert evaluate_notes(records[:1], tagger).sentences.macro.auc is None
