"""Merging of the spellings of a label, for data that has no vocabulary.

`*Asthma` and `Asthma/therapy` are MeSH notation for `Asthma`, but `A*`, `HLA-B*27` and
`news/history` are distinct labels. Stars and qualifiers are therefore removed only if they match
the notation of PubMed, Ovid or Cochrane.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping

from semindex.data.mesh import parse_heading

_WORD_PATTERN = re.compile(r"[^\W\d_]{3}")
# `*Asthma` and `*5-Hydroxytryptophan`, but not the allele `*3A`, or `*emphasis*`.
_LEADING_STAR_PATTERN = re.compile(r"\*\s?(?:[^\W\d_]|[\d(].*[^\W\d_]{3})(?!.*\*$)")
# `Asthma*`, but not `Grade A*`, or the truncated `comput*`.
_TRAILING_STAR_PATTERN = re.compile(r"[A-Z].*[a-z]{2}\*$")
_MAX_ACRONYM_LENGTH = 4


def fold_spelling(label: str) -> str:
    """Remove differences of letter case and whitespace."""
    return " ".join(label.casefold().split())


def get_merge_key(name: str) -> str:
    """Return the folded name, except that an acronym keeps its case: `AIDS` is not `aids`."""
    return name if name.isupper() and len(name) <= _MAX_ACRONYM_LENGTH else fold_spelling(name)


def strip_mesh_notation(labels: Collection[str]) -> dict[str, str]:
    """Map each label to its descriptor if it is in MeSH notation, and otherwise to itself.

    The labels disambiguate each other: `*asthma` shows that `asthma/therapy` has a qualifier, and
    `Science/physics` shows that `Science/history` is a path.
    """
    parsed_labels = {label: parse_heading(label) for label in labels}
    paths = [name for name, _, _ in parsed_labels.values() if "/" in name]
    path_parents = {fold_spelling(path.rpartition("/")[0]) for path in paths}
    has_trailing_stars = any(map(_TRAILING_STAR_PATTERN.search, labels))
    starred_names = []
    qualified_names = []
    for label, (name, is_starred, qualifiers) in parsed_labels.items():
        if is_starred and (
            qualifiers
            or _LEADING_STAR_PATTERN.match(label.strip())
            or (has_trailing_stars and label.endswith("*") and _WORD_PATTERN.search(name))
        ):
            starred_names.append(name)
        elif _has_qualifier_spelling(label, name) and fold_spelling(name) not in path_parents:
            qualified_names.append(name)
    if len(qualified_names) < len(paths):  # most slashes in this label set are path separators
        qualified_names.clear()
    descriptors = set(map(fold_spelling, starred_names + qualified_names)) - {""}
    return {
        label: name if fold_spelling(name) in descriptors else label
        for label, (name, _, _) in parsed_labels.items()
    }


def choose_label_names(
    use_counts: Mapping[str, int], context_labels: Iterable[str] = ()
) -> list[str]:
    """Return the most frequent spelling of each distinct label in `use_counts`, sorted.

    `context_labels` only disambiguate the notation.
    """
    names = strip_mesh_notation({*use_counts, *context_labels})
    groups = defaultdict[str, Counter[str]](Counter)
    for label, use_count in use_counts.items():
        groups[fold_spelling(names[label])][names[label]] += use_count
    label_names: list[str] = []
    for spellings in groups.values():
        if len(set(map(get_merge_key, spellings))) > 1:
            label_names += spellings  # case is significant here, so only exact matches resolve
        else:
            label_names.append(min((-count, len(s), s) for s, count in spellings.items())[2])
    return sorted(label_names)


def _has_qualifier_spelling(label: str, name: str) -> bool:
    """A descriptor has a capital letter, and a qualifier has none outside Ovid's brackets."""
    suffix = label.strip().removeprefix(name).partition("[")[0]
    has_suffix = label.strip() != name and "*" not in label.replace(name, "", 1)
    return has_suffix and name != name.lower() and suffix == suffix.lower() and "://" not in name
