import gzip

import pytest

from semindex import Concept, SemindexError, read_vocabulary

HEADER = "id\tname\tsynonyms\ttree_numbers\n"
ROWS = 'A\tCats, Wild\tLynx|5" cat\tB01.1|B02\nB\tFemale\t\t\n'


def read_concepts(directory, text, **options):
    path = directory / "vocabulary.tsv"
    path.write_text(text, encoding="utf-8")
    return list(read_vocabulary(path, **options))


@pytest.mark.parametrize(
    "text",
    [
        HEADER + ROWS,
        ROWS,
        "\ufeffOur thesaurus\n\n" + HEADER.upper().replace("_", " ") + "\t\t\t\n" + ROWS,
        (HEADER + ROWS).replace("\t", ";").replace("\n", "\r\n"),
        'name,id,tree_numbers,synonyms\n"Cats, Wild",A,B01.1 | B02,"Lynx|5"" cat"\nFemale,B\n',
    ],
)
def test_table_is_read_with_any_separator_header_and_column_order(tmp_path, text):
    assert read_concepts(tmp_path, text) == [
        Concept("A", "Cats, Wild", ("Lynx", '5" cat'), ("B01.1", "B02")),
        Concept("B", "Female"),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER, "the vocabulary is empty"),
        (HEADER + ROWS + "A\tAgain\n", "line 4: the id 'A' occurs twice"),
        (HEADER + "only an id\n", "line 2: expected the columns"),
    ],
)
def test_invalid_table_is_rejected(tmp_path, text, message):
    with pytest.raises(SemindexError, match=message):
        read_concepts(tmp_path, text)


MESH_XML = """<DescriptorRecordSet><DescriptorRecord><DescriptorUI>D000001</DescriptorUI>
<DescriptorName><String>Cats</String></DescriptorName><SeeRelatedList><DescriptorReferredTo>
<DescriptorUI>D000002</DescriptorUI><DescriptorName><String>Dogs</String></DescriptorName>
</DescriptorReferredTo></SeeRelatedList><TreeNumberList><TreeNumber>B01.1</TreeNumber>
</TreeNumberList><ConceptList><Concept><TermList><Term><String>Cats</String></Term>
<Term><String>Felis</String></Term></TermList></Concept><Concept PreferredConceptYN="N"><TermList>
<Term><String>Kittens</String></Term></TermList></Concept></ConceptList></DescriptorRecord>
</DescriptorRecordSet>"""
MESH_ASCII = """*NEWRECORD
MH_TH = NLM
MH = Cats
PRINT ENTRY = Felis|T015|NON
ENTRY = Kittens
MN = B01.1
UI = D000001
"""


@pytest.mark.parametrize("text", [MESH_XML, MESH_ASCII], ids=["xml", "ascii"])
def test_mesh_descriptors_include_all_entry_terms(tmp_path, text):
    (tmp_path / "desc.gz").write_bytes(gzip.compress(text.encode()))
    expected = Concept("D000001", "Cats", ("Felis", "Kittens"), ("B01.1",))
    assert list(read_vocabulary(tmp_path / "desc.gz")) == [expected]


TURTLE = """@prefix s: <http://www.w3.org/2004/02/skos/core#> .
@prefix xl: <http://www.w3.org/2008/05/skos-xl#> . @prefix x: <http://x/> .
x:a a s:Concept ; s:prefLabel "animal"@en-GB, "eläin"@fi ; s:narrower x:b ; s:notation "59" .
x:b a s:Concept ; xl:prefLabel [ xl:literalForm "cat"@en ] ; s:altLabel "Felis", "kissa"@fi .
x:c a s:Concept ; s:prefLabel "old"@en ; <http://www.w3.org/2002/07/owl#deprecated> true .
"""
RDF_XML = """<!DOCTYPE r:RDF [<!ENTITY x {}>]><r:RDF xmlns:s="http://www.w3.org/2004/02/skos/core#"
xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><s:Concept r:about="http://x/a">
<s:prefLabel>&x;</s:prefLabel></s:Concept></r:RDF>"""


def test_skos_is_read_in_the_selected_language(tmp_path):
    assert read_concepts(tmp_path, TURTLE) == [
        Concept("http://x/a", "animal", aliases=("59",)),
        Concept("http://x/b", "cat", ("Felis",), broader=("http://x/a",)),
    ]
    assert [concept.name for concept in read_concepts(tmp_path, TURTLE, language="fi")] == ["eläin"]


def test_truncated_rdf_is_rejected(tmp_path):
    with pytest.raises(SemindexError, match="invalid RDF"):
        read_concepts(tmp_path, TURTLE[:-20])


def test_rdf_xml_expands_internal_entities_and_rejects_external_ones(tmp_path):
    assert read_concepts(tmp_path, RDF_XML.format('"cat"')) == [Concept("http://x/a", "cat")]
    (tmp_path / "secret").write_text("hidden")
    with pytest.raises(SemindexError, match="invalid XML"):
        read_concepts(tmp_path, RDF_XML.format(f'SYSTEM "{(tmp_path / "secret").as_uri()}"'))


OBO = r"""format-version: 1.2
import: other.obo

[Term]
id: X:1
name: Short toe ! a comment
alt_id: X:9
synonym: "Stubby \"toe\"!" EXACT layperson []
synonym: "Foot" BROAD []
is_a: X:0 {source="a"} ! Toe

[Term]
id: X:2
name: Gone
is_obsolete: true

[Typedef]
id: part_of
name: part of
"""


def test_obo_skips_obsolete_terms_and_broad_synonyms(tmp_path):
    assert read_concepts(tmp_path, OBO) == [
        Concept("X:1", "Short toe", ('Stubby "toe"!',), (), ("X:0",), ("X:9",))
    ]


def test_mrconso_skips_suppressed_names_and_other_languages(tmp_path):
    names = [
        ("ENG", "S", "Felis", "N"),
        ("ENG", "P", "Cat", "N"),
        ("FRE", "P", "Chat", "N"),
        ("ENG", "S", "Old", "O"),
    ]
    text = "".join(
        f"C0000001|{language}|{status}|L1|PF|S1|Y|A1||||SRC|PT|1|{name}|0|{suppress}||\n"
        for language, status, name, suppress in names
    )
    assert read_concepts(tmp_path, text) == [Concept("C0000001", "Cat", ("Felis",))]


@pytest.mark.parametrize(
    "text",
    [
        "<http://x/a>\tcat\t59\n<http://x/b>\t\n",
        "uri,notation,label_fi,label_en\nhttp://x/a,59,kissa,cat\nhttp://x/b,,,\n",
    ],
)
def test_annif_table_skips_deprecated_concepts(tmp_path, text):
    assert read_concepts(tmp_path, text) == [Concept("http://x/a", "cat", aliases=("59",))]
