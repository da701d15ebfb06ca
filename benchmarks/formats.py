"""Time each reader and writer on 100 and 100,000 records, and PubMed XML against pubmed_parser."""

import argparse
import json
import logging
import sys
import tempfile
from collections.abc import Callable
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple
from xml.sax.saxutils import escape

from common import measure_seconds
from msgspec.structs import replace
from processes import measure_command

from semindex import Heading, Suggestion, read, read_vocabulary, write

RECORD_COUNTS = (100, 100_000)
WRITABLE_SUFFIXES = ("jsonl", "json", "csv", "tsv", "xlsx", "parquet", "ris", "nbib")
SKOS_NAMESPACE = "http://www.w3.org/2004/02/skos/core#"


class FileTemplate(NamedTuple):
    """Generates input in a format that semindex reads but does not write."""

    format_record: Callable[..., str]
    header: str = ""
    separator: str = "\n"
    footer: str = ""

    def write_file(self, path, records):
        body = self.separator.join(map(self.format_record, records))
        path.write_text(self.header + body + self.footer, "utf-8")


def format_pubtator(document):
    return f"{document.id}|t|{document.title}\n{document.id}|a|{document.text}\n"


def format_annif_tsv(document):
    return f"{document.text}\t<http://x/{document.id}>"


def format_bioc_json(document):
    title = {"infons": {"type": "title"}, "text": document.title}
    abstract = {"infons": {}, "text": document.text}
    return json.dumps({"id": document.id, "passages": [title, abstract]})


def format_bioc_xml(document):
    passage = f"<passage><text>{escape(document.text)}</text></passage>"
    return f"<document><id>{document.id}</id>{passage}</document>"


def format_jats(document):
    abstract = f"<abstract><p>{escape(document.text)}</p></abstract>"
    return f"<article><front><article-meta>{abstract}</article-meta></front></article>"


DOCUMENT_TEMPLATES = {
    "pubtator": FileTemplate(format_pubtator),
    "annif.tsv": FileTemplate(format_annif_tsv),
    "bioc.json": FileTemplate(format_bioc_json, '{"documents": [', separator=",\n", footer="]}"),
    "bioc.xml": FileTemplate(format_bioc_xml, "<collection>", footer="</collection>"),
    "jats.xml": FileTemplate(format_jats, "<pmc-articleset>", footer="</pmc-articleset>"),
}
# Each record is formatted from the concept index.
VOCABULARY_TEMPLATES = {
    "tsv": FileTemplate("{0}\tname {0}".format, "id\tname\n"),
    "obo": FileTemplate(
        '[Term]\nid: X:{0}\nname: name {0}\nsynonym: "other {0}" EXACT []\n'.format
    ),
    "rrf": FileTemplate("C{0:07}|ENG|P|L|PF|S|Y|A||||S|PT|1|name {0}|0|N||".format),
    "bin": FileTemplate("*NEWRECORD\nMH = name {0}\nENTRY = other {0}\nUI = D{0}\n".format),
    "ttl": FileTemplate(
        '<http://x/{0}> a s:Concept ; s:prefLabel "name {0}"@en .'.format,
        f"@prefix s: <{SKOS_NAMESPACE}> .\n",
    ),
    "xml": FileTemplate(
        "<DescriptorRecord><DescriptorUI>D{0}</DescriptorUI><DescriptorName><String>name {0}"
        "</String></DescriptorName></DescriptorRecord>".format,
        "<DescriptorRecordSet>",
        footer="</DescriptorRecordSet>",
    ),
}
THROUGHPUT_SCRIPT = """
import sys, time
{import_statement}
start_time = time.perf_counter()
record_count = sum(1 for _ in read(sys.argv[1]))
print(record_count / (time.perf_counter() - start_time))
"""


def time_formats(citations, record_count, directory):
    """Yield the name and seconds of each read and write of `record_count` records."""

    def time_reader(path, reader=read):
        def read_all_records():
            assert sum(1 for _ in reader(path)) == record_count, path

        return measure_seconds(read_all_records)

    documents = list(islice(cycle(citations), record_count))
    headings = [Heading(f"D{index:06}", f"Heading {index}", 0.5) for index in range(12)]
    suggestions = [Suggestion(document.id, headings) for document in documents]
    for suffix in WRITABLE_SUFFIXES:
        path = directory / f"documents.{suffix}"
        yield f"write {suffix}", measure_seconds(write, path, documents, suggestions)
        if suffix.startswith("json"):  # JSON output with suggestions omits the text
            write(path, documents)
        yield f"read {suffix}", time_reader(path)
    for suffix, template in DOCUMENT_TEMPLATES.items():
        path = directory / f"documents.{suffix}"
        template.write_file(path, documents)
        yield f"read {suffix}", time_reader(path)
    text_directory = directory / str(record_count)
    text_directory.mkdir()
    for index, document in enumerate(documents):
        (text_directory / f"{index}.txt").write_text(document.text, "utf-8")
    yield "read text directory", time_reader(text_directory)
    for suffix, template in VOCABULARY_TEMPLATES.items():
        path = directory / f"vocabulary.{suffix}"
        template.write_file(path, range(record_count))
        yield f"read vocabulary {suffix}", time_reader(path, read_vocabulary)


def collapse_whitespace(text):
    return " ".join(text.split())


def benchmark_formats(citations_path):
    citations = [
        replace(
            citation,
            title=collapse_whitespace(citation.title),
            text=collapse_whitespace(citation.text),
            record=None,
        )
        for citation in read(citations_path)
    ]
    with tempfile.TemporaryDirectory() as directory:
        # The first pass, over one record, keeps lazy imports out of the timings.
        _, small_file_seconds, large_file_seconds = (
            dict(time_formats(citations, record_count, Path(directory)))
            for record_count in (1, *RECORD_COUNTS)
        )
    for operation, seconds in small_file_seconds.items():
        print(f"{operation:24}{seconds * 1000:7.1f} ms{large_file_seconds[operation]:8.1f} s")


def compare_xml_readers(xml_path, peer_python):
    """Print each reader's throughput and peak memory, from the faster of two runs."""
    readers = {
        "semindex": (sys.executable, "from semindex import read"),
        "pubmed_parser": (peer_python, "from pubmed_parser import parse_medline_xml as read"),
    }
    throughputs = {}
    for name, (python, import_statement) in readers.items():
        script = THROUGHPUT_SCRIPT.format(import_statement=import_statement)
        with tempfile.TemporaryDirectory() as directory:
            log_path = Path(directory, "log")
            results = [
                measure_command([python, "-c", script, xml_path], log_path) for _ in range(2)
            ]
        fastest = max(results, key=lambda result: float(result.stdout))
        throughputs[name] = float(fastest.stdout)
        print(
            f"{xml_path.name}, {name}: {throughputs[name]:,.0f} citations/s, "
            f"peak memory {fastest.peak_memory_gb * 1000:.0f} MB"
        )
    print(f"throughput ratio {throughputs['semindex'] / throughputs['pubmed_parser']:.1f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--citations", type=Path, help="citations to generate the input files from")
    parser.add_argument("--xml", type=Path, nargs="*", default=[], help="complete PubMed XML files")
    parser.add_argument(
        "--peer-python", default=sys.executable, help="interpreter with pubmed_parser installed"
    )
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    for xml_path in arguments.xml:
        compare_xml_readers(xml_path, arguments.peer_python)
    if arguments.citations:
        benchmark_formats(arguments.citations)


if __name__ == "__main__":
    main()
