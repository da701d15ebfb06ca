"""One patient's identifiers, repeated in several records, are in no file that training writes."""

import gzip
import pickle
import zipfile

import pytest
from msgspec.structs import replace
from support.synthetic_citations import VOCABULARY, make_documents, write_documents
from support.synthetic_notes import make_notes
from support.tiny_encoder import create_tiny_encoder

from semindex import Aids, Document, Indexer, NoteTagger, SemindexError
from semindex.corpus.examples import Example
from semindex.corpus.folds import assign_folds
from semindex.notes.presets import NOTE_PRESETS
from semindex.notes.vectorizer import SemanticTagVectorizer
from semindex.numeric.lazy_sequence import LazySequence
from semindex.text.batch import TokenBatch
from semindex.text.public_words import load_public_words
from semindex.text.tokenizer import tokenize

IDENTIFIERS = ["Zybrowski", "Smith", "Parkinson", "4821937", "K77120"]
OTHER_IDENTIFIERS = ["Quorbelak", "Jones", "Alzheimer", "5932048", "W88231"]
SENTENCE = "Mr {0} {1} {2} called from {3} about record {4}."
HEADING = "{0} {3}"


def read_files(directory):
    """Return the uncompressed content of every file, by path."""
    contents = {}
    for path in sorted(p for p in directory.rglob("*") if p.is_file()):
        content = path.read_bytes()
        if path.suffix == ".gz":
            content = gzip.decompress(content)
        elif path.suffix == ".npz":
            with zipfile.ZipFile(path) as archive:
                content = b"".join(map(archive.read, archive.namelist()))
        contents[path.relative_to(directory)] = content
    assert contents
    return contents


def hash_terms(text="", section=None):
    token_batch = TokenBatch.from_documents([Document(text=text, section=section)])
    return [term_hash.tobytes() for term_hash in token_batch.count_terms(use_bigrams=True).hashes]


def encode_identifier(identifier):
    """Return its bytes as text, and hashed as a form, a stem, a heading word and in bigrams."""
    word_hashes = tokenize([identifier]).word_hashes
    encodings = [identifier.lower().encode(), identifier.encode()]
    encodings += [word_hashes.forms.tobytes(), word_hashes.stems.tobytes()]
    encodings += hash_terms(section=identifier)
    if not identifier.isdigit():  # in text, a number is only its range
        for neighbor in "mr", "called", "record", *IDENTIFIERS:
            encodings.append(hash_terms(f"{neighbor} {identifier}")[-1])
            encodings.append(hash_terms(f"{identifier} {neighbor}")[-1])
    return encodings


def find_leaks(contents, identifiers=IDENTIFIERS):
    encodings = {identifier: encode_identifier(identifier) for identifier in identifiers}
    return [
        (str(path), identifier)
        for path, content in contents.items()
        for identifier in identifiers
        if any(encoding in content for encoding in encodings[identifier])
    ]


def make_identifying_notes(identifiers=IDENTIFIERS, *, has_ids=False):
    """Return notes of which three have the identifiers in a heading and a labeled sentence."""
    records = [replace(r, patient=r.patient if has_ids else None) for r in make_notes(36)]
    patient = "z" if has_ids else None
    for number in range(3):
        for template, labels in (f"{HEADING}:", []), (SENTENCE, ["SMOKER:current"]):
            text = template.format(*identifiers)
            records.append(Document(text=text, labels=labels, note=f"z{number}", patient=patient))
    return records


def make_patient_documents(identifiers=IDENTIFIERS, *, seed=0, identified_patients=("z",) * 6):
    """Return three documents each of 40 patients. The leading documents have the identifiers."""
    documents = [replace(d, patient=f"p{i // 3}") for i, d in enumerate(make_documents(120, seed))]
    for document, patient in zip(documents, identified_patients, strict=False):
        document.text += " " + SENTENCE.format(*identifiers)
        document.patient = patient
        document.section = HEADING.format(*identifiers)
    return documents


def make_aids(preset, directory, **options):
    has_network = preset in ("best", "bcnn", "bcnn-paper") or "encoder" in options
    return Aids(epochs=1 if has_network else None, checkpoints=directory / "checkpoints", **options)


@pytest.mark.parametrize("preset", NOTE_PRESETS)
def test_notes_without_patient_ids_store_no_identifier(preset, tmp_path):
    unlabeled = [f"Visit {number}. {SENTENCE.format(*IDENTIFIERS)}" for number in range(4)]
    aids = make_aids(preset, tmp_path)
    NoteTagger.train(make_identifying_notes(), unlabeled, preset=preset, aids=aids).save(
        tmp_path / "model"
    )
    contents = read_files(tmp_path)
    assert find_leaks(contents) == []
    assert hash_terms("called")[0] in b"".join(contents.values())


def test_the_scan_finds_identifiers_of_three_patients(tmp_path):
    records = [
        replace(r, patient=r.note or r.patient) for r in make_identifying_notes(has_ids=True)
    ]
    NoteTagger.train(records).save(tmp_path / "model")
    assert {identifier for _, identifier in find_leaks(read_files(tmp_path))} == set(IDENTIFIERS)


@pytest.mark.parametrize("missing_in", ["labelled", "unlabelled"])
def test_some_missing_ids_restrict_the_model_to_public_words(missing_in, tmp_path, caplog):
    records = make_notes(36)
    unlabeled = []
    if missing_in == "labelled":
        records += make_identifying_notes()[-6:]
    else:
        unlabeled = [f"Visit {number}. {SENTENCE.format(*IDENTIFIERS)}" for number in range(4)]
    tagger = NoteTagger.train(records, unlabeled)
    tagger.save(tmp_path / "model")
    assert find_leaks(read_files(tmp_path)) == []
    assert tagger.manifest.training.public_words_only
    assert tagger.manifest.training.patient_count == 12
    assert f" {missing_in} " in caplog.text


@pytest.mark.parametrize("preset", ["default", "paper-bigrams"])
def test_a_name_with_the_stems_of_public_words_forms_no_bigram(preset, tmp_path):
    texts = ["Manning Hastings smokes.", "The man is well.", "He left in haste."]
    records = [replace(r, patient=None) for r in make_notes(36)]
    records += [Document(text=text, labels=[], note=f"z{i}") for i in range(3) for text in texts]
    NoteTagger.train(records, preset=preset).save(tmp_path / "model")
    content = b"".join(read_files(tmp_path).values())
    assert hash_terms("Manning")[0] in content
    assert hash_terms("Manning Hastings")[-1] not in content
    assert b"manning" not in content


def test_an_encoder_and_its_checkpoints_do_not_depend_on_the_identifiers(tmp_path):
    encoder = create_tiny_encoder(tmp_path / "encoder")
    for name, identifiers in ("first", IDENTIFIERS), ("second", OTHER_IDENTIFIERS):
        aids = make_aids("rde", tmp_path / name, encoder=encoder)
        tagger = NoteTagger.train(make_identifying_notes(identifiers), preset="rde", aids=aids)
        tagger.save(tmp_path / name / "model")
    assert read_files(tmp_path / "first") == read_files(tmp_path / "second")


def test_a_vectorizer_without_groups_stores_no_identifier():
    sentences = [f"{SENTENCE.format(*IDENTIFIERS)} Visit {number}." for number in range(6)]
    sentences += [f"Lungs are clear on day {number}." for number in range(6)]
    vectorizer = SemanticTagVectorizer().fit(sentences, [1] * 6 + [0] * 6)
    assert find_leaks({"vectorizer": pickle.dumps(vectorizer)}) == []
    assert "called" in vectorizer.references_


def test_the_summary_claims_no_patients_without_ids(cli, tmp_path):
    rows = [f"n{i},He smokes {i} cigars.,smoker\nn{i},Mr Zybrowski is well.," for i in range(12)]
    (tmp_path / "notes.csv").write_text("\n".join(["note_id,text,labels", *rows]))
    result = cli("notes", "train", tmp_path / "notes.csv", "--out", tmp_path / "model")
    assert "12 notes (no patient ids)" in result.stdout
    rules = cli("notes", "rules", "--model", tmp_path / "model").stdout
    assert "cigars" in rules
    assert "zybrowski" not in rules.lower()


def test_notes_in_another_language_require_patient_ids():
    texts = {"Fuma diez cigarrillos al día.": ["tabaco"], "Vive con su esposa y no trabaja.": []}
    records = [
        Document(text=text, labels=labels, note=str(number))
        for number in range(12)
        for text, labels in texts.items()
    ]
    with pytest.raises(SemindexError, match="set patient_id in every record"):
        NoteTagger.train(records)
    tagger = NoteTagger.train([replace(record, patient=record.note) for record in records])
    assert next(iter(tagger.tag(["Fuma diez cigarrillos al día."]))).labels == ("tabaco",)


def test_the_public_list_has_clinical_words_and_no_common_names():
    words = load_public_words()
    assert {"smokes", "denies", "metformin", "lisinopril", "copd", "ppd", "lipitor"} <= words
    assert words.isdisjoint(["john", "mary", "smith", "brown", "garcia", "nguyen", "baker"])
    assert words.isdisjoint(["hodgkin", "kearns", "fanconi", "wilms", "boston", "mexico"])


@pytest.mark.parametrize(
    "preset", ["default", "fast", "best", "bcnn-paper", "rdsm", "mti-style", "lda", "svm-rbf-dse"]
)
def test_an_indexer_with_patient_ids_stores_no_identifier(preset, tmp_path):
    aids = make_aids(preset, tmp_path)
    Indexer.train(make_patient_documents(), VOCABULARY, preset=preset, aids=aids).save(
        tmp_path / "model"
    )
    assert find_leaks(read_files(tmp_path)) == []


@pytest.mark.parametrize(
    ("patients", "is_stored"),
    [(("a", "b", "a", "B"), False), (("a", "b", "c"), True), ((None, None, None), False)],
)
def test_an_indexer_stores_a_word_only_for_three_known_patients(patients, is_stored, tmp_path):
    indexer = Indexer.train(
        make_patient_documents(identified_patients=patients), VOCABULARY, preset="fast"
    )
    indexer.save(tmp_path / "model")
    assert bool(find_leaks(read_files(tmp_path))) == is_stored


def test_an_indexer_encoder_reads_no_identifier(tmp_path):
    encoder = create_tiny_encoder(tmp_path / "encoder")
    weights = []
    for name, identifiers in ("first", IDENTIFIERS), ("second", OTHER_IDENTIFIERS):
        documents = make_patient_documents(identifiers, identified_patients=["z"])
        aids = make_aids("fast", tmp_path / name, encoder=encoder)
        Indexer.train(documents, VOCABULARY, preset="fast", aids=aids).save(tmp_path / name / "m")
        [path] = (tmp_path / name / "m").glob("transformer.weights*")
        weights.append(path.read_bytes())
    assert weights[0] == weights[1]


@pytest.mark.parametrize(
    ("model_has_ids", "patients", "is_stored"),
    [
        (False, ("z", "z", "y"), False),
        (False, ("x", "y", "z"), True),
        (True, (None, None, None), False),
        (False, (None, None, None), True),
    ],
)
def test_learn_follows_the_three_patient_rule(model_has_ids, patients, is_stored, tmp_path):
    documents = (
        make_patient_documents(identified_patients=()) if model_has_ids else make_documents(120)
    )
    Indexer.train(documents, VOCABULARY, preset="fast").save(tmp_path / "before")
    new_documents = make_patient_documents(seed=1, identified_patients=patients)[:3]
    Indexer.load(tmp_path / "before").learn(new_documents).save(tmp_path / "after")
    assert bool(find_leaks(read_files(tmp_path / "after"))) == is_stored


def test_folds_keep_each_of_a_few_patients_together():
    examples = [
        Example(replace(d, patient=str(i % 10)), [0], None)
        for i, d in enumerate(make_documents(120))
    ]
    assignment = assign_folds(
        LazySequence.from_items(examples), 1, 50_000, 0, reserve_holdout=False
    )
    patients_by_fold = [
        {example.document.patient for example in assignment.select_examples(fold)}
        for fold in assignment.folds
    ]
    assert len(patients_by_fold) > 1
    assert sum(map(len, patients_by_fold)) == 10


def test_too_few_patients_are_rejected():
    documents = [replace(d, patient=str(i % 7)) for i, d in enumerate(make_documents(120))]
    with pytest.raises(SemindexError, match="7 distinct patient ids"):
        Indexer.train(documents)


def test_a_model_without_patient_ids_has_no_patient_count(cli, tmp_path):
    path = write_documents(tmp_path / "train.jsonl", make_documents(120))
    assert cli("train", path, "--preset", "fast", "--out", tmp_path / "model").exit_code == 0
    assert "patients" not in (tmp_path / "model" / "manifest.json").read_text()
