import pytest

from semindex import Annotation, SemindexError, read_notes

NOTE_TEXT = "SOCIAL:\nHe quit smoking.\nDrinks wine."
STANDOFF = (
    "T1\tTobacco 16 23\tsmoking\nT2\tStatus 11 15\tquit\nE1\tTobacco:T1 State:T2\n"
    "A1\tValue T2 past\n"
    "T3\tAlcohol 25 31;32 36\tDrinks wine\nA2\tValue T3 current\n"
    "A3\tSure T3\n#1\tAnnotatorNotes T3\tx\n"
)


@pytest.fixture
def brat_directory(tmp_path):
    (tmp_path / "a.txt").write_text(NOTE_TEXT)
    (tmp_path / "a.ann").write_text(STANDOFF)
    (tmp_path / "annotation.conf").write_text("[entities]")
    return tmp_path


@pytest.mark.parametrize("line_ending", ["\n", "\r\n"])
@pytest.mark.parametrize("file_names", [[""], ["a.ann"], ["a.txt"], ["a.ann", "a.txt"]])
def test_brat_attribute_value_is_appended_to_the_label(brat_directory, line_ending, file_names):
    (brat_directory / "a.txt").write_bytes(NOTE_TEXT.replace("\n", line_ending).encode())
    paths = [brat_directory / name for name in file_names]
    [note] = read_notes(*paths, attribute="value", only=["Tobacco", "alcohol"])
    assert [(label, note.text[start:end]) for label, start, end in note.annotations] == [
        ("Tobacco:past", "smoking"),
        ("Alcohol:current", "Drinks"),
        ("Alcohol:current", "wine"),
    ]


def test_unknown_brat_attribute_is_rejected(brat_directory):
    with pytest.raises(SemindexError, match="attribute 'Status'; they have Sure, Value"):
        list(read_notes(brat_directory, attribute="Status"))


def test_label_filter_without_a_match_is_rejected(brat_directory):
    with pytest.raises(SemindexError, match="--only"):
        list(read_notes(brat_directory, only=["Tabacco"]))


def test_brat_offsets_are_checked_only_if_annotations_are_read(brat_directory):
    (brat_directory / "a.txt").write_text(f"Edited. {NOTE_TEXT}")
    with pytest.raises(SemindexError, match=r"a\.ann, line 1: .*offsets do not match"):
        list(read_notes(brat_directory))
    assert len(list(read_notes(brat_directory, annotated=False))) == 1


@pytest.mark.parametrize(
    "text", ['{"BP": 120}', "TY  - JOUR", "<b>Seen</b>", "a,b\n1,2\n3,4\n5,6", ""]
)
def test_text_file_is_one_note_regardless_of_its_content(tmp_path, text):
    (tmp_path / "a.txt").write_text(text)
    assert [note.text for note in read_notes(tmp_path)] == [text]


def test_empty_labels_cell_is_a_negative_sentence(tmp_path):
    rows = "Export\n\nNote ID;Patient ID;Sentence;Labels\nn1;p1;Smokes.;Tobacco\nn1;p1;Well.;\n"
    (tmp_path / "a.csv").write_text(rows)
    assert [(d.note, d.patient, d.text, d.labels) for d in read_notes(tmp_path / "a.csv")] == [
        ("n1", "p1", "Smokes.", ["Tobacco"]),
        ("n1", "p1", "Well.", []),
    ]


def test_i2b2_labels_match_those_of_the_official_scorer(tmp_path):
    span_tags = (
        '<SMOKER start="0" end="6" status="Current"/><FAMILY_HIST start="-1" end="-1"/><DATE/>'
    )
    document_level_tag = '<MEDICATION time="after dct" type1="Diuretic" type2="arb"/>'
    for name, tags in ("7-01sys.xml", span_tags), ("7-02.xml", span_tags + document_level_tag):
        (tmp_path / name).write_text(f"<x><TEXT>Smokes.</TEXT><TAGS>{tags}</TAGS></x>")
    first, second = read_notes(tmp_path)
    assert (first.id, first.patient) == ("7-01", "7")
    assert first.labels == ["FAMILY_HIST:not present", "SMOKER:current"]
    assert first.annotations == [Annotation("SMOKER:current", 0, 6)]
    assert second.labels == ["MEDICATION:ARB+diuretic:after DCT"]


def test_convert_preserves_note_and_patient_ids(cli, tmp_path):
    (tmp_path / "a.csv").write_text("id,note_id,patient_id,text\ns1,n1,p1,He smokes.\n")
    cli("convert", tmp_path / "a.csv", "--out", tmp_path / "a.jsonl")
    [sentence] = read_notes(tmp_path / "a.jsonl")
    assert (sentence.id, sentence.note, sentence.patient) == ("s1", "n1", "p1")
