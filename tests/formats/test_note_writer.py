import csv
from xml.etree import ElementTree

import lxml.html
import openpyxl
import pytest
from support.synthetic_notes import make_notes

from semindex import Document, SemindexError, read_notes, write_notes

SPECIAL_CHARACTER_TEXT = (
    "She has diabetes.\r\n\x0c]]> <script>&amp;\r\nHe has had\r\nhypertension for 😀 years."
)


def test_i2b2_output_has_the_elements_that_the_official_scorer_reads(tagger, tmp_path):
    records = [Document(id="5-01", text=SPECIAL_CHARACTER_TEXT), *make_notes(3, seed=1)]
    tagged_notes = list(tagger.tag(records))
    write_notes(tmp_path / "out", records, tagged_notes, format="i2b2")
    root = ElementTree.parse(tmp_path / "out" / "5-01.xml").getroot()
    assert root.find("TAGS/DIABETES").attrib.keys() == {"id", "indicator", "time"}
    assert root.find("TAGS/SMOKER").get("status") == "unknown"
    for evidence in root.iterfind("TAGS/*/*"):
        span = slice(int(evidence.get("start")), int(evidence.get("end")))
        assert root.findtext("TEXT")[span] == evidence.get("text") == SPECIAL_CHARACTER_TEXT[span]
    actual_labels = [set(note.labels) for note in read_notes(tmp_path / "out")]
    assert actual_labels == [set(note.labels) for note in tagged_notes]


def test_brat_output_round_trips_and_stays_inside_the_output_directory(tagger, tmp_path):
    records = [Document(id=id_, text=SPECIAL_CHARACTER_TEXT) for id_ in ("../a", "../A", "")]
    write_notes(tmp_path / "out", records, tagger.tag(records), format="brat")
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    notes = list(read_notes(tmp_path / "out", attribute="Value"))
    assert [note.text for note in notes] == [SPECIAL_CHARACTER_TEXT] * 3
    label, start, end = notes[0].annotations[0]
    assert (label, notes[0].text[start:end]) == ("DIABETES:mention_during_DCT", "She has diabetes.")
    with pytest.raises(SemindexError, match="exists and is not empty"):
        write_notes(tmp_path / "out", records, tagger.tag(records), format="brat")


def test_html_output_escapes_ids_and_text(tagger, tmp_path):
    text = SPECIAL_CHARACTER_TEXT.replace("\x0c", "") + " No diabetes."
    records = [Document(id="<i>", text=text)]
    write_notes(tmp_path / "a.html", records, tagger.tag(records, explain=True))
    page = lxml.html.parse(tmp_path / "a.html").getroot()
    assert page.xpath("//script | //i | //@src | //@href") == []
    assert page.findtext(".//h2") == "<i>"
    assert "]]> <script>&amp;" in page.text_content()
    assert page.xpath("//article//mark/text()")[0] == "She has diabetes."
    assert page.xpath("//article//*[@class='negated']/text()") == ["No diabetes"]


def test_table_has_a_row_for_each_note_and_a_column_for_each_label(tagger, tmp_path):
    records = [Document(id="=1+1", text="Never smoked."), Document(id="b", text="")]
    for name in "a.csv", "a.xlsx":
        write_notes(tmp_path / name, records, tagger.tag(records), labels=["unseen"])
    with (tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file)) == [
            ["id", "FAMILY_HIST:not present", "SMOKER:never", "SMOKER:unknown", "unseen"],
            ["'=1+1", "1", "1", "0", "0"],
            ["b", "1", "0", "1", "0"],
        ]
    row = openpyxl.load_workbook(tmp_path / "a.xlsx").active[2]
    assert [(cell.value, cell.data_type) for cell in row[:2]] == [("=1+1", "s"), (1, "n")]
