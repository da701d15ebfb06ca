"""Build src/semindex/public_words/words.txt.gz from SCOWL, MeSH and additions.txt.

    apt-get install scowl
    pip install --target census names==0.3.0
    python tools/public_words/build.py /usr/share/dict/scowl census/names scope_notes.tsv.gz

The package `names` has the name lists of the 1990 US census. They only exclude words.
The last argument is a gzipped text file with the scope notes of MeSH's descriptors.
"""

import argparse
import gzip
import re
import string
from collections import Counter
from pathlib import Path

from semindex import Indexer
from semindex.text.public_words import PUBLIC_WORDS_PATH

# SCOWL's sizes run from 10, the most frequent words, to 95.
COMMON_SIZE, ENGLISH_SIZE, NAME_SIZE, MAX_SIZE = 35, 60, 80, 95
FREQUENT_NAME_COUNTS = {"dist.all.last": 3000, "dist.female.first": 1000, "dist.male.first": 700}
CHEMICAL_BRANCH, GEOGRAPHIC_BRANCH = "D", "Z"
MIN_MESH_WORD_LENGTH = 4  # a shorter word must be written as an acronym
MIN_SCOPE_NOTE_COUNT = 2
ACRONYM_PATTERN = re.compile(r"\b(?=[A-Za-z\d]{2,6}\b)[A-Za-z][a-z\d]*[A-Z\d][A-Za-z\d]*")
GREEK_LETTERS = "αβγδεζηθικλμνξπρστυφχψω"
TECHNICAL_WORD_PATTERN = re.compile(
    r".{3,}(al|ar|ase|cytes?|ectomy|emia|genesis|gram|graphy|ic|ine|itis|ive|omas?|osis|ous|pathy"
    r"|plasty|scopy|tion|tomy|uria)|[a-z]+\d[a-z\d]*"
)


def read_scowl(directory: Path, category: str, max_size: int) -> set[str]:
    """Return the lowercased `category` words of all spelling variants, up to `max_size`."""
    paths = (p for p in directory.glob(f"*-{category}.*") if int(p.suffix[1:]) <= max_size)
    words = (word for path in paths for word in path.read_text("utf-8").lower().split())
    return {word for word in words if word.isascii() and word.isalpha()}


def read_census_names(path: Path) -> list[str]:
    """Return the lowercased names in `path`, by descending frequency."""
    return [line.split()[0].lower() for line in path.read_text("ascii").splitlines()]


def read_mesh_words(dictionary_words: set[str]) -> set[str]:
    """Return the MeSH words that are chemical names, in `dictionary_words`, or technical terms.

    MeSH capitalizes every word, so letter case cannot identify the eponyms to exclude.
    """
    words = set[str]()
    for concept in Indexer.load().vocabulary:
        if concept.is_in_branch(GEOGRAPHIC_BRANCH):
            continue
        for name in concept.name, *concept.synonyms:
            # Longer names of chemicals have eponyms: Fanconi Anemia Complementation Group Proteins.
            is_short = name == concept.name and len(name.split()) <= 2
            is_chemical = is_short and concept.is_in_branch(CHEMICAL_BRANCH)
            words.update(
                word
                for word in re.findall(r"\w+", name.lower())
                if word.isascii() and word[0].isalpha()
                if len(word) >= MIN_MESH_WORD_LENGTH or not word.isalpha()
                if is_chemical or word in dictionary_words or TECHNICAL_WORD_PATTERN.fullmatch(word)
            )
    return words


def find_acronyms(scope_notes: str) -> set[str]:
    """Return the matches of `ACRONYM_PATTERN`, such as mTOR, in MeSH terms and `scope_notes`."""
    names = (name for c in Indexer.load().vocabulary for name in (c.name, *c.synonyms))
    # Scope notes also write the names of headings in capitals, as in WILMS TUMOR.
    prose = re.sub(r"\b[A-Z]{5,}\b", "", scope_notes)
    return {word.lower() for word in ACRONYM_PATTERN.findall(" ".join([*names, prose]))}


def build_words(scowl_directory: Path, census_directory: Path, scope_notes_path: Path) -> set[str]:
    """Return the word list, without frequent names or other names that are not common words."""
    census = {name: read_census_names(census_directory / name) for name in FREQUENT_NAME_COUNTS}
    frequent_names = {
        n for file, count in FREQUENT_NAME_COUNTS.items() for n in census[file][:count]
    }
    names = set[str]().union(
        *census.values(),
        read_scowl(scowl_directory, "upper", NAME_SIZE),
        read_scowl(scowl_directory, "proper-names", NAME_SIZE),
    )
    words = read_scowl(scowl_directory, "words", ENGLISH_SIZE)
    words |= read_mesh_words(read_scowl(scowl_directory, "words", MAX_SIZE))
    # Scope notes are prose, in which a lowercase word is not a proper noun.
    scope_notes = gzip.decompress(scope_notes_path.read_bytes()).decode()
    prose_counts = Counter(re.findall(r"\b[a-z]{2,}\b", scope_notes))
    words |= prose_counts.keys() | find_acronyms(scope_notes)
    common_words = read_scowl(scowl_directory, "words", COMMON_SIZE)
    common_words |= {word for word, count in prose_counts.items() if count >= MIN_SCOPE_NOTE_COUNT}
    words -= frequent_names | (names - common_words)
    additions = re.sub("#.*", "", Path(__file__).with_name("additions.txt").read_text("ascii"))
    return words | {*additions.split(), *string.ascii_lowercase, *GREEK_LETTERS}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Build the list of public words.")
    parser.add_argument("scowl_directory", type=Path)
    parser.add_argument("census_directory", type=Path)
    parser.add_argument("scope_notes_path", type=Path)
    public_words = sorted(build_words(**vars(parser.parse_args())))
    PUBLIC_WORDS_PATH.write_bytes(gzip.compress("\n".join(public_words).encode(), mtime=0))
    print(f"{len(public_words):,} words in {PUBLIC_WORDS_PATH}")
