import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from semindex import Document
from semindex.notes.sentences import Sentences
from semindex.text.sentences import split_sentences, split_texts

PROSE = [
    "This 67-year-old woman with coronary artery disease was seen by Dr. Okoro in clinic today.",
    "She takes metformin 500 mg p.o. b.i.d. and has had no pain, dyspnea or Raynaud symptoms.",
    "Her A1C was 7.5 in March.",
]


def get_sentences(text):
    return [text[start:end] for start, end in split_sentences(text)]


@pytest.mark.parametrize(
    "sentences",
    [
        PROSE,
        ["Aspirin 81 mg q.d.", "She feels well."],
        ["pt stable.", "no fever.", "will f/u in 2 wks. or sooner"],
        ["1. Hypertension.", "2. Diabetes, e.g. type 2."],
        ["Grew E. coli vs. Klebsiella.", 'She said "no."', "Why?"],
        ["Has severe MR.", "Echo is due."],
    ],
)
def test_prose_is_split_at_sentence_ends_but_not_abbreviations(sentences):
    assert get_sentences(" ".join(sentences)) == sentences


@pytest.mark.parametrize("line_ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "lines",
    [
        ["MEDICATIONS", "metformin 500 mg", "lisinopril 10 mg", "Allergies: none"],
        ["Problems:", "- asthma", "- gout, and", "* eczema", "2) reflux"],
        ["Denies smoking or alcohol use", "Has diabetes and hypertension."],
        ["Family History", "Mother: stroke", "BP: 120/80"],
    ],
)
def test_list_items_and_headings_are_separate_sentences(lines, line_ending):
    assert get_sentences(line_ending.join(lines)) == lines


@pytest.mark.parametrize("line_ending", ["\n", "\r\n"])
@pytest.mark.parametrize("width", [50, 57, 64, 72, 80, 100])
def test_wrapped_lines_are_joined(width, line_ending):
    text = line_ending.join(textwrap.wrap(" ".join(PROSE), width, break_on_hyphens=False))
    assert [" ".join(sentence.split()) for sentence in get_sentences(text)] == PROSE


@given(st.lists(st.text('aB1 .,!:-)"”\n\r\t\x0c\x1c\xa0\u2028é', max_size=40), max_size=5))
def test_split_texts_agrees_with_split_sentences_and_keeps_every_word(texts):
    indptr, starts, ends, sentences = split_texts(texts)
    for i, text in enumerate(texts):
        rows = slice(indptr[i], indptr[i + 1])
        assert list(zip(starts[rows], ends[rows], strict=True)) == split_sentences(text)
        assert sentences[rows] == get_sentences(text)
        assert all(sentence == sentence.strip() != "" for sentence in sentences[rows])
        assert [*filter(str.isalnum, "".join(sentences[rows]))] == [*filter(str.isalnum, text)]


def test_section_ends_at_the_next_heading_or_blank_line():
    text = "FAMILY HISTORY:\n\nGout. Stroke.\n\nShe is well.\nPlan: rest. Fluids."
    sentences = Sentences.from_records([Document(text=text), Document(text="Another note.")])
    sections = [document.section for document in sentences.documents]
    assert sections == [*["FAMILY HISTORY"] * 3, "", "Plan", "Plan", ""]
