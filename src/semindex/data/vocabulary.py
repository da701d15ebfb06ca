"""A controlled vocabulary: concepts, their names, and their hierarchy."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property

import msgspec

from semindex.data.document import Document
from semindex.data.label_spellings import fold_spelling
from semindex.data.mesh import CHECK_TAGS, DESCRIPTOR_ID_PATTERN, PUBLICATION_TREES, parse_heading
from semindex.errors import SemindexError

CHECK_TAGS_SELECTOR = "check-tags"
_SUBTREE_SELECTOR_PREFIX = "under:"
_AMBIGUOUS = -1


class Concept(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """A heading. A tree number is a dotted path: C04.557 is a child of C04.

    Vocabularies without tree numbers list the ids of `broader` concepts instead. `aliases` are
    other ids or notations that identify the concept in labels. They are never matched in text.
    """

    id: str
    name: str
    synonyms: tuple[str, ...] = ()
    tree_numbers: tuple[str, ...] = ()
    broader: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()

    @property
    def is_subject(self) -> bool:
        """False for MeSH's publication types, which describe an article's form, not its subject."""
        return not (
            self.tree_numbers
            and all(tree_number[:3] in PUBLICATION_TREES for tree_number in self.tree_numbers)
            and DESCRIPTOR_ID_PATTERN.search(self.id)
        )

    def is_in_branch(self, branch: str) -> bool:
        """Return whether the concept is at or below `branch`: a tree number or category letter."""
        prefix = branch if branch.isalpha() and len(branch) == 1 else f"{branch}."
        return any(f"{number}.".upper().startswith(prefix.upper()) for number in self.tree_numbers)


def build_concept(
    concept_id: str,
    name: str,
    synonyms: Iterable[str],
    *,
    tree_numbers: Iterable[str] = (),
    broader: Iterable[str] = (),
    aliases: Iterable[str] = (),
) -> Concept:
    """Return a concept from a file's values, without blank and duplicate list items."""
    return Concept(
        concept_id,
        name,
        _deduplicate_values(synonym for synonym in synonyms if synonym != name),
        _deduplicate_values(tree_numbers),
        _deduplicate_values(broader),
        _deduplicate_values(aliases),
    )


class Vocabulary:
    """Concepts in a fixed order. Models identify a concept by its position, the *label index*."""

    def __init__(self, concepts: Iterable[Concept], name: str = "") -> None:
        self.name = name
        self.concepts = list(concepts)
        self.label_indices = {concept.id: i for i, concept in enumerate(self.concepts)}
        if len(self.label_indices) < len(self.concepts):
            duplicate = next(
                c for i, c in enumerate(self.concepts) if self.label_indices[c.id] != i
            )
            raise SemindexError(f"{name or 'vocabulary'}: {duplicate.id!r} occurs twice; keep one")

    def __len__(self) -> int:
        return len(self.concepts)

    def __iter__(self) -> Iterator[Concept]:
        return iter(self.concepts)

    @property
    def has_hierarchy(self) -> bool:
        """Whether any concept has a tree number or a broader concept."""
        return any(concept.tree_numbers or concept.broader for concept in self.concepts)

    def find_label_index(self, heading: str) -> int | None:
        """Return the index for an id, URI, name or synonym, ignoring case, stars and qualifiers."""
        label_index = self.label_indices.get(heading)
        if label_index is None:
            label_index = self._indices_by_spelling.get(fold_spelling(heading))
        if label_index is None:
            name = parse_heading(heading)[0].strip("<>")
            label_index = self.label_indices.get(name)
            if label_index is None:
                label_index = self._indices_by_spelling.get(fold_spelling(_get_local_name(name)))
        return label_index

    def resolve_id(self, heading: str) -> str:
        """Return the concept id for `heading`, or `heading` itself if it is unknown."""
        label_index = self.find_label_index(heading)
        return heading if label_index is None else self.concepts[label_index].id

    def get_major_topics(self, document: Document) -> Sequence[str] | None:
        """Return `document.major_topics`, without ids such as `A*` whose star is not notation."""
        topics = document.major_topics
        if topics is None or document.major is not None:
            return topics
        return [label for label in topics if label not in self.label_indices] or None

    def select_labels(self, selector: str) -> list[int]:
        """Return the indices for a heading, a tree branch, `under:HEADING` or `check-tags`."""
        selector = selector.strip()
        label_indices = self._match_selector(selector)
        if not label_indices:
            raise SemindexError(
                f"{selector!r} is not a heading or tree branch of this model; "
                "specify a heading's id or name, or a tree number such as C04"
            )
        return label_indices

    def build_parent_lists(self) -> list[list[int]]:
        """Return the sorted indices of each label's direct parents."""
        indices_by_tree_number = {
            tree_number: i
            for i, concept in enumerate(self.concepts)
            for tree_number in concept.tree_numbers
        }
        return [
            sorted(
                {
                    indices_by_tree_number[parent_number]
                    for tree_number in concept.tree_numbers
                    if (parent_number := tree_number.rpartition(".")[0]) in indices_by_tree_number
                }
                | {self.label_indices[id_] for id_ in concept.broader if id_ in self.label_indices}
            )
            for concept in self.concepts
        ]

    def get_ancestor_names(self, label_index: int, parent_lists: list[list[int]]) -> list[str]:
        """Return the names of the ancestors along each first parent, starting at the root."""
        path = {label_index: None}  # an ordered set, because a hierarchy can have cycles
        while parent_lists[label_index] and parent_lists[label_index][0] not in path:
            label_index = parent_lists[label_index][0]
            path[label_index] = None
        return [self.concepts[i].name for i in list(path)[:0:-1]]

    def get_root_names(self) -> list[str]:
        """Return the name of each label's root ancestor, or "" for a label that is a root."""
        parent_lists = self.build_parent_lists()
        paths = (self.get_ancestor_names(i, parent_lists) for i in range(len(parent_lists)))
        return [path[0] if path else "" for path in paths]

    def _match_selector(self, selector: str) -> list[int]:
        if selector.casefold() == CHECK_TAGS_SELECTOR:
            return [i for i, c in enumerate(self.concepts) if _get_local_name(c.id) in CHECK_TAGS]
        if selector.lower().startswith(_SUBTREE_SELECTOR_PREFIX):
            root_index = self.find_label_index(selector[len(_SUBTREE_SELECTOR_PREFIX) :])
            return [] if root_index is None else self._collect_subtree(root_index)
        label_index = self.label_indices.get(selector)
        if label_index is not None and selector not in self.concepts[label_index].tree_numbers:
            return [label_index]
        # Branches take precedence over names: C is a category, and also a synonym of a heading.
        if branch_indices := [i for i, c in enumerate(self.concepts) if c.is_in_branch(selector)]:
            return branch_indices
        label_index = self.find_label_index(selector)
        return [] if label_index is None else [label_index]

    def _collect_subtree(self, root_index: int) -> list[int]:
        """Return `root_index` and its descendants, breadth first, without duplicates."""
        child_lists: dict[int, list[int]] = {}
        for label_index, parent_indices in enumerate(self.build_parent_lists()):
            for parent_index in parent_indices:
                child_lists.setdefault(parent_index, []).append(label_index)
        subtree = [root_index]
        for label_index in subtree:
            subtree += child_lists.pop(label_index, ())
        return list(dict.fromkeys(subtree))

    @cached_property
    def _indices_by_spelling(self) -> dict[str, int]:
        """Label indices by folded spelling, without spellings that are ambiguous."""
        # In ascending order of precedence.
        spelling_getters: list[Callable[[Concept], Iterable[str]]] = [
            lambda concept: concept.synonyms,
            lambda concept: (*concept.aliases, _get_local_name(concept.id)),
            lambda concept: (concept.name,),
            lambda concept: (concept.id,),
        ]
        all_indices: dict[str, int] = {}
        for get_spellings in spelling_getters:
            indices: dict[str, int] = {}
            for i, concept in enumerate(self.concepts):
                for spelling in map(fold_spelling, get_spellings(concept)):
                    indices[spelling] = i if indices.get(spelling, i) == i else _AMBIGUOUS
            all_indices |= indices
        return {spelling: i for spelling, i in all_indices.items() if i != _AMBIGUOUS}


def _deduplicate_values(values: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, map(str.strip, values))))


def _get_local_name(concept_id: str) -> str:
    """Return the last segment of a URI, or an id without `MESH:`. OBO writes HP:0001 as HP_0001."""
    if "://" not in concept_id:
        return concept_id[5:] if concept_id[:5].upper() == "MESH:" else concept_id
    local_name = re.split("[/#=]", concept_id.removesuffix(".html"))[-1]
    return local_name.replace("_", ":") if "/obo/" in concept_id else local_name
