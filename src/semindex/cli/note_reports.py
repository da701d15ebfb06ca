"""Terminal reports on a notes model, its rules and its scores. No report quotes a sentence."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from semindex.cli.formatting import (
    SCORE_HEADER,
    describe_scorers,
    format_fields,
    format_scores,
    join_lines,
)

if TYPE_CHECKING:
    from semindex.evaluation.notes import ClassScores, NoteReport
    from semindex.notes.model import NoteManifest
    from semindex.notes.rules import ClassRules, Rule


def format_note_manifest(manifest: NoteManifest, model_name: str) -> str:
    """Return the summary of a notes model, followed by a table of its classes."""
    training = manifest.training
    patients = f" and {training.patient_count:,} patients"
    word_origin = "each from three patients or more"
    if training.public_words_only:
        patients = f" ({training.patient_count or 'no'} patient ids)"
        word_origin = "all from a list of public words, because patient ids were missing"
    elif training.public_words_only is None:
        word_origin += " (notes, where patients are unknown: train again to remove names)"
    fields = {
        "Model": model_name,
        "About": manifest.description,
        "Trained on": f"{training.sentence_count:,} sentences of {training.note_count:,} notes"
        f"{patients}, and {training.unlabeled_sentence_count:,} unlabelled ones",
        "Settings": f"preset {manifest.preset.name}, seed {training.seed}",
        **describe_scorers(manifest.preset.scorers),
        "Exclusive": "; ".join(map(", ".join, manifest.scheme.exclusive_sets)),
        "Validation": f"micro-F1 {manifest.validation.f1:.3f} on the sentences of a held-out "
        f"quarter of the {'patients' if training.patient_count else 'notes'}",
        "Privacy": f"it knows {training.word_count:,} words, {word_origin}. This is not "
        "de-identification.",
        "Made by": f"semindex {manifest.package_version}, notes format {manifest.format_version}",
    }
    width = max(len(summary.id) for summary in manifest.classes) + 2
    lines = [f"{'':{width}}{'sentences':>10}{SCORE_HEADER}  not reported when"]
    for summary in manifest.classes:
        scores = format_scores(summary.validation)
        contexts = ", ".join(summary.suppressing_contexts).replace("_", " ")
        lines.append(f"{summary.id:{width}}{summary.sentence_count:10,}{scores}  {contexts}")
    return f"{format_fields(fields)}\n\n{join_lines(lines)}"


def format_rules(all_class_rules: Iterable[ClassRules]) -> str:
    """Return the rules of each class, in the layout of Table 2 of the RDSM paper."""
    lines = [
        "(word,2) is much likelier than usual to share a sentence with that word, (word,1) a",
        "little likelier, and (word,0) not. Each rule is scored alone, on held-out sentences.",
    ]
    for class_rules in all_class_rules:
        lines += ["", class_rules.id, f"{SCORE_HEADER}{'training F1':>13}"]
        for rule in (*class_rules.tags, *class_rules.words):
            lines += _format_rule(rule)
    return join_lines(lines)


def _format_rule(rule: Rule) -> Iterator[str]:
    rule_type = "tag " if rule.word_groups else "word"
    scores = f"{format_scores(rule.holdout_scores)}{rule.training_scores.f1:13.3f}"
    yield f"{scores}  {rule_type} {rule.expression}"
    for group in rule.word_groups:
        omitted_count = group.word_count - len(group.examples)
        suffix = f" and {omitted_count:,} more" if omitted_count > 0 else ""
        yield f"{'':50}= {', '.join(group.examples)}{suffix}"


def format_note_report(report: NoteReport) -> str:
    """Return the scores of notes, followed by those of sentences if the report has them."""
    sentences = report.sentences
    width = max([16, *map(len, sentences.classes if sentences else ())]) + 2

    def format_row(title: str, scores: ClassScores) -> str:
        auc = "" if scores.auc is None else f"{scores.auc:.3f}"
        return f"{title:{width}}{format_scores(scores)}{auc:>10}{scores.support:10,}"

    missing = f", {report.missing:,} of them with no prediction" if report.missing else ""
    lines = [
        f"{report.notes:,} notes{missing}",
        f"{'':{width}}{SCORE_HEADER}",
        f"{'micro':{width}}{format_scores(report.micro)}",
    ]
    if sentences:
        lines += [
            "",
            f"{sentences.count:,} sentences",
            f"{'':{width}}{SCORE_HEADER}{'AUC':>10}{'true':>10}",
            f"{'micro':{width}}{format_scores(sentences.micro)}",
            format_row("macro", sentences.macro),
            "",
        ]
        lines += [format_row(name, scores) for name, scores in sentences.classes.items()]
    return join_lines(lines)
