import json
import random

import pytest

from semindex import Annotation, read_entities

DISEASES = ["gout", "renal failure", "lupus", "heart block"]
DRUGS = ["aspirin", "5-FU", "folic acid"]


def make_sentences(count, seed=0):
    """Yield each text with its entities as (label, start, end)."""
    generator = random.Random(seed)
    for _ in range(count):
        drug = generator.choice(DRUGS)
        disease = generator.choice(DISEASES)
        text = f"We gave {drug} for {disease} today ."
        start = text.index(disease)
        yield text, [("Drug", 8, 8 + len(drug)), ("Disease", start, start + len(disease))]


def write_iob(directory, sentences):
    lines = ["-DOCSTART- O", ""]
    for text, entities in sentences:
        offset = 0
        for word in text.split():
            tags = [
                f"{'B' if offset == start else 'I'}-{label}"
                for label, start, end in entities
                if start <= offset < end
            ]
            lines.append(f"{word}\t{tags[0] if tags else 'O'}")
            offset += len(word) + 1
        lines.append("")
    (directory / "a.tsv").write_text("\r\n".join(lines))


def write_brat(directory, sentences):
    for i, (text, entities) in enumerate(sentences):
        (directory / f"{i:03}.txt").write_text(text)
        lines = (
            f"T{start}\t{label} {start} {end}\t{text[start:end]}\n"
            for label, start, end in entities
        )
        (directory / f"{i:03}.ann").write_text("".join(lines))


def write_pubtator(directory, sentences):
    lines = []
    for i, (text, entities) in enumerate(sentences):
        lines += [f"{i}|t|{text[:7]}", f"{i}|a|{text[8:]}"]
        lines += [
            f"{i}\t{start}\t{end}\t{text[start:end]}\t{label}\tD1" for label, start, end in entities
        ]
        lines += [f"{i}\tCID\tD1\tD2", ""]
    (directory / "a.txt").write_text("\n".join(lines))


@pytest.mark.parametrize("write_sentences", [write_iob, write_brat, write_pubtator])
def test_read_entities_returns_the_same_entities_for_each_format(tmp_path, write_sentences):
    write_sentences(tmp_path, make_sentences(5))
    assert [(d.text, list(d.annotations)) for d in read_entities(tmp_path)] == [
        (text, [Annotation(*entity) for entity in entities]) for text, entities in make_sentences(5)
    ]


def test_cli_trains_tags_evaluates_and_detects_a_truncated_model(cli, tmp_path):
    write_iob(tmp_path, make_sentences(60))
    data_path = tmp_path / "a.tsv"
    model_path = tmp_path / "tagger"
    assert "finds Disease, Drug" in cli("entities", "train", data_path, "--out", model_path).stdout

    text = "We gave 5-FU for renal failure today. We gave folic acid for gout today."
    [record] = cli("entities", "tag", "--text", text, "--model", model_path).records
    assert [(e["label"], text[e["start"] : e["end"]]) for e in record["entities"]] == [
        ("Drug", "5-FU"),
        ("Disease", "renal failure"),
        ("Drug", "folic acid"),
        ("Disease", "gout"),
    ]

    write_iob(tmp_path, [(text, entities[:1]) for text, entities in make_sentences(10, seed=1)])
    result = cli("entities", "evaluate", data_path, "--model", model_path, "--format", "json")
    report = json.loads(result.stdout)
    assert (report["micro"]["precision"], report["micro"]["recall"]) == (0.5, 1)

    model_path.write_bytes(model_path.read_bytes()[:-9])
    assert "damaged" in cli("entities", "tag", "--text", text, "--model", model_path).error


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("We\tO\ngave\n", "line 2: expected a token and a tag"),
        ("We\tO\ngave\tO\n", "no entity is annotated"),
        ("1|t|Gout\n1|a|Rare\n1\t1\t4\tGout\tDisease\n", "offsets do not match"),
    ],
)
def test_train_rejects_invalid_files_without_writing_a_model(cli, tmp_path, content, message):
    data_path = tmp_path / "a.txt"
    model_path = tmp_path / "tagger"
    data_path.write_text(content)
    assert message in cli("entities", "train", data_path, "--out", model_path).error
    assert not model_path.exists()
