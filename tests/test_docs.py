"""Run the manual's examples, compare their output with the pages, and check the links.

A `text` block directly after an `sh` or `python` block is the output of that whole block: for each
command, standard error and then standard output. In it, `...` matches any text. Whitespace is
ignored, and decimal numbers are compared within `TOLERANCE`.
"""

import datetime
import gzip
import hashlib
import inspect
import json
import re
import shlex
import shutil
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from support.nlm_server import run_nlm_server
from support.server_process import ServerProcess
from support.synthetic_citations import (
    CONCEPTS,
    CUE_WORDS,
    VOCABULARY,
    make_documents,
    write_documents,
    write_vocabulary,
)
from support.synthetic_notes import make_sentences
from support.tiny_encoder import create_tiny_encoder

import semindex
import semindex.nlm
from semindex import Indexer, write

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
CODE_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
EXAMPLE = re.compile(r"```(sh|python)\n(.*?)```(?:\s*```text\n(.*?)```)?", re.DOTALL)
TOKEN = re.compile(r"\.\.\.|\d+\.\d+|\w+|\S")
DECIMAL = re.compile(r"\d+\.\d+")
TOLERANCE = 0.011  # allows for floating-point differences between processors, and for rounding
# These need a package index, the benchmark corpora, a batch system or four processors.
SKIPPED_COMMANDS = "pip install", "make ", "python benchmarks/", "torchrun"
SKIPPED_SCRIPT = "#!/bin/bash"
# Options that shorten a command which contains the key.
SHORT_RUN_OPTIONS = {
    "compare": ["--splits", "2"],
    "--encoder": ["--epochs", "1"],
    "best": ["--epochs", "1"],
}


def find_examples(page):
    """Return the language, code and expected output of each example that can run here."""
    examples = []
    for language, code, expected_output in EXAMPLE.findall(page.read_text("utf-8")):
        if language == "python" or parse_commands(code):
            examples.append((language, code, expected_output))
    return examples


def parse_commands(code):
    if code.startswith(SKIPPED_SCRIPT):
        return []
    lines = code.replace("\\\n", "").splitlines()
    return [shlex.split(x, comments=True) for x in lines if not x.startswith(SKIPPED_COMMANDS)]


def tokens_match(expected, actual):
    if DECIMAL.fullmatch(expected) and DECIMAL.fullmatch(actual):
        return abs(float(expected) - float(actual)) <= TOLERANCE
    return expected == actual


def output_matches(expected_output, actual_output):
    actual_tokens = TOKEN.findall(actual_output)
    token_count = len(actual_tokens)
    offsets = {0}  # in `actual_tokens`, at which the expected tokens so far can end
    for expected in TOKEN.findall(expected_output):
        if expected == "...":
            offsets = set(range(min(offsets), token_count + 1))
        else:
            offsets = {
                i + 1
                for i in offsets
                if i < token_count and tokens_match(expected, actual_tokens[i])
            }
        if not offsets:
            return False
    return token_count in offsets


def read_prose(page):
    return CODE_BLOCK.sub("", page.read_text("utf-8"))


def find_anchors(page):
    """Return the anchors that GitHub generates for the headings of `page`."""
    headings = re.findall(r"^#+ (.+)$", read_prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def build_pubmed_xml(documents):
    citations = []
    for pmid, document in enumerate(documents, 1):
        headings = "".join(
            f"<MeshHeading><DescriptorName>{label}</DescriptorName></MeshHeading>"
            for label in document.labels
        )
        citations.append(
            f"<MedlineCitation><PMID>{pmid}</PMID><Article><ArticleTitle>{document.title} "
            f"{document.text}</ArticleTitle></Article>"
            f"<MeshHeadingList>{headings}</MeshHeadingList></MedlineCitation>"
        )
    return f"<PubmedArticleSet>{''.join(citations)}</PubmedArticleSet>".encode()


def build_descriptor_xml():
    records = (
        f"<DescriptorRecord><DescriptorUI>{concept.id}</DescriptorUI><DescriptorName>"
        f"<String>{concept.name}</String></DescriptorName></DescriptorRecord>"
        for concept in CONCEPTS
    )
    return f"<DescriptorRecordSet>{''.join(records)}</DescriptorRecordSet>".encode()


def write_brat(directory, records):
    directory.mkdir()
    for note_id in {record["doc_id"] for record in records}:
        text = ""
        lines = []
        for record in (record for record in records if record["doc_id"] == note_id):
            for label in record["labels"]:
                entity_type, value = label.split(":")
                span = f"{len(text)} {len(text) + len(record['text'])}"
                index = len(lines)
                lines.append(f"T{index}\t{entity_type} {span}\t{record['text']}\n")
                lines.append(f"A{index}\tValue T{index} {value}\n")
            text += record["text"] + "\n"
        (directory / f"{note_id}.txt").write_text(text)
        (directory / f"{note_id}.ann").write_text("".join(lines))


def write_literature_files(directory):
    documents = make_documents(240)
    for document in documents:
        # Names, unlike the synthetic ids, also resolve in MeSH.
        document.labels = [
            CONCEPTS[VOCABULARY.label_indices[label]].name
            for label in document.labels
            if label in CUE_WORDS
        ]
    training_documents, test_documents = documents[:200], documents[200:]
    for name in "labelled", "train":
        write_documents(directory / f"{name}.jsonl", training_documents)
    for name in "test", "corrections":
        write_documents(directory / f"{name}.jsonl", test_documents)
    for name in "export.ris", "citations.ris", "labelled.csv", "a.csv", "b.csv", "archive.csv":
        write(directory / name, documents)
    suggestions = list(Indexer.load().suggest(test_documents))
    for name in "other-tool", "annif":
        write(directory / f"{name}.jsonl", test_documents, suggestions)
    pubmed_xml = build_pubmed_xml(documents)
    (directory / "citations.xml").write_bytes(pubmed_xml)
    for name in "baseline", "updatefiles":
        (directory / name).mkdir()
    (directory / "baseline/pubmed27n0001.xml.gz").write_bytes(gzip.compress(pubmed_xml))
    revisions = gzip.compress(build_pubmed_xml(documents[:10]))
    (directory / "updatefiles/pubmed27n0002.xml.gz").write_bytes(revisions)
    (directory / "mesh.xml.gz").write_bytes(gzip.compress(build_descriptor_xml()))
    write_vocabulary(directory / "terms.tsv")
    (directory / "terms.obo").write_text("format-version: 1.2\n\n[Term]\nid: X:1\nname: asthma\n")


def write_note_files(directory):
    records = make_sentences(40)
    for name in "train", "test":
        (directory / f"{name}.iob").write_text("She\tO\nhas\tO\nasthma\tB-Disease\n\n" * 5)
    for name in "sentences", "held-out":
        (directory / f"{name}.jsonl").write_text("".join(f"{json.dumps(r)}\n" for r in records))
    for name in "annotated", "held-out", "notes", "new-notes", "archive":
        write_brat(directory / name, records)


@pytest.fixture(scope="module")
def example_directory(tmp_path_factory, model_directory, notes_model_directory):
    """A directory with synthetic data under every file name that the manual uses."""
    directory = tmp_path_factory.mktemp("docs")
    write_literature_files(directory)
    write_note_files(directory)
    create_tiny_encoder(directory / "NeuML" / "pubmedbert-base-embeddings")
    shutil.copytree(model_directory, directory / "my-model")
    shutil.copytree(notes_model_directory, directory / "notes-model")
    shutil.copytree(ROOT / "examples", directory / "examples")
    return directory


@pytest.fixture
def run_command(example_directory, cli, tmp_path, monkeypatch):
    """A function that runs one command in a copy of `example_directory` and returns its output."""
    directory = shutil.copytree(example_directory, tmp_path / "examples")
    monkeypatch.chdir(directory)
    servers = []
    with ExitStack() as stack:
        mock_nlm = stack.enter_context(run_nlm_server(monkeypatch))
        year = datetime.date.today().year
        baseline = (directory / "baseline/pubmed27n0001.xml.gz").read_bytes()
        mock_nlm.files = {
            f"/MESH_FILES/xmlmesh/desc{year}.gz": (directory / "mesh.xml.gz").read_bytes(),
            "/pubmed27n0001.xml.gz": baseline,
            "/pubmed27n0001.xml.gz.md5": hashlib.md5(baseline).hexdigest().encode(),
        }

        def run(program, *arguments):
            if program == "curl":
                form = dict(argument.split("=") for argument in arguments if "=" in argument)
                response = servers[0].http.post(urlsplit(arguments[-1]).path, data=form)
                return response.raise_for_status().text
            assert program == "semindex"
            if arguments[0] == "serve":
                servers.append(stack.enter_context(ServerProcess(tmp_path, *arguments[1:])))
                return ""
            options = []
            if "--test" not in arguments:
                options = [x for argument in arguments for x in SHORT_RUN_OPTIONS.get(argument, ())]
            if arguments[0] == "fetch":
                options += ["--base-url", f"http://127.0.0.1:{mock_nlm.server_port}"]
            result = cli(*arguments, *options)
            assert result.exit_code == 0, result.stderr
            return result.stderr + result.stdout

        yield run


@pytest.mark.parametrize("page", [*filter(find_examples, PAGES)], ids=lambda page: page.name)
def test_examples_print_the_documented_output(page, run_command, capsys):
    for language, code, expected_output in find_examples(page):
        if language == "python":
            capsys.readouterr()
            exec(code, {})
            actual_output = capsys.readouterr().out
        else:
            actual_output = "".join(run_command(*command) for command in parse_commands(code))
        if expected_output:
            assert output_matches(expected_output, actual_output), (
                f"{code}\nexpected:\n{expected_output}\nactual:\n{actual_output}"
            )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_output_block_belongs_to_an_example_that_runs(page):
    languages = [language for language, _ in CODE_BLOCK.findall(page.read_text("utf-8"))]
    checked_count = sum(bool(expected_output) for *_, expected_output in find_examples(page))
    assert languages.count("text") == checked_count


@pytest.mark.parametrize(
    ("expected_output", "is_match"),
    [
        ("0.93 Malaria\n0.50 Humans 12", True),
        ("0.94   Malaria ...", True),
        ("... Humans ...", True),
        ("0.96 Malaria ...", False),
        ("0.93 Asthma ...", False),
        ("... Humans 13", False),
        ("... Humans 1", False),
        ("... Humans ... Malaria ...", False),
        ("0.93 Malaria", False),
        ("0.93 Malaria 0.50 Humans 12 Female", False),
    ],
)
def test_output_comparison_rejects_wrong_output(expected_output, is_match):
    assert output_matches(expected_output, "0.93 Malaria\n0.50 Humans 12\n") == is_match


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_and_anchors_resolve(page):
    broken_links = []
    for link in re.findall(r"\]\(([^)\s]+)\)", read_prose(page)):
        url = urlsplit(link)
        if url.scheme:
            continue
        target = page.parent / url.path if url.path else page
        if not target.exists() or (url.fragment and url.fragment not in find_anchors(target)):
            broken_links.append(link)
    assert broken_links == []


def test_api_reference_names_every_export_and_function_parameter():
    code_spans = re.findall(r"`([^`]+)`", read_prose(ROOT / "docs/api.md"))
    documented_names = set(re.findall(r"\w+", " ".join(code_spans)))
    expected_names = {"SemanticTagVectorizer"}
    for module in semindex, semindex.nlm:
        for name in module.__all__:
            expected_names.add(name)
            if inspect.isfunction(exported := getattr(module, name)):
                code = exported.__code__
                expected_names.update(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])
    assert expected_names - documented_names == set()
