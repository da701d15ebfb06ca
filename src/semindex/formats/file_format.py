"""The definition of a document format. `registry.FILE_FORMATS` has one for each format."""

from collections.abc import Callable, Iterable, Iterator
from typing import BinaryIO, NamedTuple

from semindex.data.document import Deletion, Document
from semindex.data.suggestion import Suggestion
from semindex.formats.source import Source

# Within one output, either every document has a suggestion or none has.
type OutputPairs = Iterable[tuple[Document, Suggestion | None]]
type Tags = dict[str, list[str]]
type TagParser = Callable[[list[str]], Tags]
type ReviewedWriter = Callable[[Source, Iterator[Document], Iterator[Suggestion], BinaryIO], str]


class FileFormat(NamedTuple):
    """How to detect, read and write one format. Most formats need only the first five fields."""

    # The value of `format`, `--format` and `--input-format`. ".NAME" also selects it for output.
    name: str
    # Lower-case file suffixes. They select the format for output, and for input whose content no
    # format detects. Directories and archives are searched for files with these suffixes.
    suffixes: tuple[str, ...] = ()
    # Whether the input has this format, from its name and head. It must not consume the stream.
    detect: Callable[[Source], bool] | None = None
    read: Callable[[Source], Iterable[Document | Deletion]] | None = None
    write: Callable[[OutputPairs, BinaryIO], None] | None = None

    # Detection
    # `detect` can match other text, so it runs only after the formats that have a signature.
    is_heuristic: bool = False
    # Input with one of `suffixes` is not searched for the signatures of unsupported formats.
    is_suffix_conclusive: bool = False
    # The input declares its own encoding, so UTF-16 needs no `encoding` option.
    is_xml: bool = False

    # Reading
    # The container is ZIP. An archive that is not an Office document is read member by member.
    is_zip: bool = False
    # A file is one document, which may be empty, and whose id is its relative path.
    is_single_document: bool = False
    # Records can revise or delete the records of earlier files.
    is_versioned: bool = False
    # Parses the lines of this format's `TaggedRecord`, whose tags become columns in table output.
    parse_tags: TagParser | None = None

    # Writing
    # The output is compressed already, and is not for a terminal.
    is_binary: bool = False
    # The suffix of generated file names, if it is not ".NAME".
    output_suffix: str | None = None
    # Returns the name of the format in which a reviewed input is written, given its first document.
    select_reviewed_format: Callable[[Source, Document], str] | None = None
    # Writes a reviewed input instead of `write`, and returns the suffix of the output.
    write_reviewed: ReviewedWriter | None = None

    def get_output_suffix(self) -> str:
        return self.output_suffix or f".{self.name}"
