"""PubMed's revisions and deletions, in every command that reads several files."""

import gzip
import json
import random
import zipfile
from array import array

import pytest
from support.synthetic_citations import VOCABULARY, make_documents

from semindex import Indexer, SemindexError, evaluate, read, suggest_files
from semindex.formats.pubmed_updates import build_current_masks, pack_key


def format_citation(pmid, title="Wheeze", version=1, labels=()):
    headings = "".join(
        f'<MeshHeading><DescriptorName UI="{label}">x</DescriptorName></MeshHeading>'
        for label in labels
    )
    return (
        f'<PubmedArticle><MedlineCitation Status="MEDLINE"><PMID Version="{version}">{pmid}</PMID>'
        f"<Article><ArticleTitle>{title}</ArticleTitle></Article>"
        f"<MeshHeadingList>{headings}</MeshHeadingList>"
        "<CommentsCorrectionsList><CommentsCorrections><PMID>1</PMID></CommentsCorrections>"
        "</CommentsCorrectionsList></MedlineCitation></PubmedArticle>\n"
    )


def format_deletion(pmid, version=1):
    return f'<DeleteCitation>\n<PMID Version="{version}">{pmid}</PMID>\n</DeleteCitation>'


def write_pubmed(path, *records, encoding="utf-8"):
    content = f"<PubmedArticleSet>{''.join(records)}</PubmedArticleSet>\n".encode(encoding)
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)


def read_output_ids(directory):
    return [
        [json.loads(line)["id"] for line in path.read_text().splitlines()]
        for path in sorted(directory.glob("*.jsonl"))
    ]


@pytest.fixture
def baseline_directory(tmp_path):
    directory = tmp_path / "baseline"
    write_pubmed(directory / "n1.xml.gz", *map(format_citation, (1, 2, 3, 4)))
    write_pubmed(directory / "n2.xml", format_citation(2, "New"), format_citation(4, "V2", 2))
    write_pubmed(directory / "n3.xml", format_deletion(3), format_deletion(4, 2))
    return directory


def test_one_output_has_only_current_citations(cli, baseline_directory, model_directory, tmp_path):
    archive_path = tmp_path / "all.zip"
    with zipfile.ZipFile(archive_path, "w") as archive:
        for path in baseline_directory.iterdir():
            archive.writestr(path.name.removesuffix(".gz"), read_uncompressed_bytes(path))
    for inputs in [baseline_directory], sorted(baseline_directory.iterdir()), [archive_path]:
        result = cli("convert", *inputs)
        expected = [("1", "Wheeze"), ("4", "Wheeze"), ("2", "New")]
        assert [(record["id"], record["title"]) for record in result.records] == expected
        assert "PubMed updates replaced 2 citations and deleted 1" in result.stderr
        assert "skipped" not in result.stderr
    records = cli("suggest", baseline_directory, "--model", model_directory).records
    assert [record["id"] for record in records] == ["1", "4", "2"]


def read_uncompressed_bytes(path):
    return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()


def test_rerun_rewrites_only_the_outputs_that_an_update_affects(
    baseline_directory, model_directory, tmp_path
):
    output_directory = tmp_path / "out"
    assert (
        suggest_files(
            read(baseline_directory), output_directory, model_directory, threads=1
        ).indexed
        == 3
    )
    assert read_output_ids(output_directory) == [["1", "4"], ["2"], []]

    write_pubmed(baseline_directory / "n4.xml", format_citation(3, "Restored"), format_deletion(2))
    report = suggest_files(read(baseline_directory), output_directory, model_directory, threads=1)
    assert (report.indexed, report.up_to_date) == (2, 2)
    assert read_output_ids(output_directory) == [["1", "4"], [], [], ["3"]]

    (baseline_directory / "n4.xml").write_text(
        f"<PubmedArticleSet>{format_citation(1)}"
    )  # truncated
    report = suggest_files(read(baseline_directory), output_directory, model_directory, threads=1)
    assert (len(report.failures), report.up_to_date) == (1, 3)
    assert read_output_ids(output_directory) == [["1", "4"], [], [], ["3"]]


@pytest.mark.parametrize(
    ("records", "encoding", "expected"),
    [
        ([f"<!-- {format_citation(1)} {format_deletion(2)} -->", format_citation(5)], "", "125"),
        ([format_citation(5, f"<![CDATA[{format_deletion(2)}]]>")], "", "125"),
        ([format_citation(1).replace('"', "'")], "", "21"),
        ([format_citation(" 1 ")], "", "21"),
        ([format_deletion(1), format_citation(1)], "", "21"),
        ([format_citation(1)], "utf-16", "21"),
        (["<BookDocument><PMID>1</PMID></BookDocument>"], "", "21"),
        (["<DeleteDocument><PMID>2</PMID></DeleteDocument>"], "", "1"),
        ([format_citation("x"), format_citation("y"), format_deletion("x")], "", "12y"),
    ],
)
def test_updates_apply_to_xml_that_requires_the_parser(tmp_path, records, encoding, expected):
    write_pubmed(tmp_path / "1.xml", format_citation(1), format_citation(2))
    write_pubmed(tmp_path / "2.xml", *records, encoding=encoding or "utf-8")
    assert [document.id for document in read(tmp_path)] == list(expected)


def test_other_formats_keep_their_records(tmp_path):
    (tmp_path / "0.csv").write_text("id,title\n1,Mine\n1,Mine too\n")
    write_pubmed(tmp_path / "1.xml", format_citation(1), format_deletion(1))
    for documents in read(tmp_path), read(tmp_path).list_current_documents():
        assert [document.title for document in documents] == ["Mine", "Mine too"]


def test_file_that_changes_after_the_scan_is_an_error(baseline_directory):
    documents = iter(read(baseline_directory))
    next(documents)
    write_pubmed(baseline_directory / "n2.xml", format_citation(9))
    with pytest.raises(SemindexError, match=r"n2\.xml: the file changed"):
        list(documents)


def test_deleting_version_2_leaves_version_1_to_train_learn_and_evaluate(tmp_path, indexer):
    citations = [
        format_citation(i, d.text, labels=d.labels) for i, d in enumerate(make_documents(80), 1)
    ]
    write_pubmed(tmp_path / "original" / "1.xml", *citations)
    write_pubmed(tmp_path / "updated" / "1.xml", *citations)
    write_pubmed(tmp_path / "updated" / "2.xml", format_citation(7, "V2", 2, ["D01"]))
    write_pubmed(tmp_path / "updated" / "3.xml", format_deletion(7, 2))
    original = read(tmp_path / "original")
    updated = read(tmp_path / "updated")
    assert evaluate(updated, indexer) == evaluate(original, indexer)
    for fit in indexer.learn, lambda documents: Indexer.train(documents, VOCABULARY, preset="fast"):
        expected = list(fit(original).suggest(make_documents(5)))
        assert list(fit(updated).suggest(make_documents(5))) == expected


@pytest.mark.parametrize("partition_size", [7, 1 << 20])
def test_masks_agree_with_replaying_the_records(partition_size):
    rng = random.Random(0)
    records = [(rng.randrange(40), rng.randint(1, 3), rng.random() < 0.3) for _ in range(300)]
    versions = {pmid: {} for pmid, *_ in records}
    for index, (pmid, version, is_deletion) in enumerate(records):
        versions[pmid][version] = index
        if is_deletion:
            del versions[pmid][version]
    current_indices = {indices[max(indices)] for indices in versions.values() if indices}
    keys = array("q", (pack_key(str(p), v, is_deletion=d) for p, v, d in records))
    masks = build_current_masks([keys[:100], keys[:0], keys[100:]], partition_size=partition_size)
    expected = [index in current_indices for index, record in enumerate(records) if not record[2]]
    assert list(b"".join(masks)) == expected
