"""A small synthetic vocabulary, and seeded documents whose words determine their labels."""

import json
import random

from semindex import Concept, Document, Vocabulary

CUE_WORDS = {
    "D01": ["wheeze", "inhaler", "bronchial"],
    "D02": ["insulin", "glucose", "pancreas"],
    "D03": ["pallor", "ferritin", "transfusion"],
    "D04": ["lump", "mammogram", "mastectomy"],
    "D005260": ["she", "woman", "her"],
}
FILLER_WORDS = [
    "study", "result", "group", "method", "level", "change", "effect", "case", "week", "data",
]  # fmt: skip
# Enough rare headings that the label tree needs several clusters.
RARE_WORDS = [
    f"{letter}{syllable}amide"
    for letter in "bcdfghjklm"
    for syllable in ("al", "ir", "ox", "um", "en", "az", "ut", "yp", "ob")
]
CONCEPTS = [
    Concept("D00", "Diseases", (), ("C01",)),
    Concept("D01", "Asthma", ("Bronchial Asthma",), ("C01.100",)),
    Concept("D02", "Diabetes Mellitus", ("Sugar Disease",), ("C01.200",)),
    Concept("D03", "Anemia, Hemolytic", (), ("C01.300",)),
    Concept("D04", "Breast Neoplasms", ("Breast Tumors",), ("C04.100", "C01.1000")),
    Concept("D005260", "Female"),
    Concept("D016454", "Review", (), ("V02.600",)),
    Concept("D90", "Zebrafish", ("Danio rerio",), ("B01.100",)),
    Concept("D91", "Ménière Disease", (), ("C09.100",)),
    Concept("D92", "Vitamin A", (), ("D02.100",)),
    Concept("D93", "Receptors, Dopamine D2", (), ("D12.100",)),
    *(Concept(f"R{i}", word.title(), (), (f"D03.{i}",)) for i, word in enumerate(RARE_WORDS)),
]
VOCABULARY = Vocabulary(CONCEPTS, "invented")


def make_documents(count, seed=0, *, single_label=False):
    """Asthma (D01) is the only major topic. The text always names a rare heading that applies."""
    generator = random.Random(seed)
    documents = []
    for index in range(count):
        labels = generator.sample(list(CUE_WORDS), 1 if single_label else generator.randint(1, 3))
        words = generator.choices(FILLER_WORDS, k=generator.randint(8, 25))
        words += [word for label in labels for word in generator.sample(CUE_WORDS[label], 2)]
        if not single_label:
            rare_index = generator.randrange(len(RARE_WORDS))
            labels.append(f"R{rare_index}")
            words.append(RARE_WORDS[rare_index])
        generator.shuffle(words)
        documents.append(
            Document(
                id=f"{seed}-{index}",
                title=" ".join(words[:4]).capitalize(),
                text=" ".join(words[4:]) + ".",
                labels=labels,
                major=[label for label in labels if label == "D01"],
            )
        )
    return documents


def write_documents(path, documents):
    fields = ("id", "title", "text", "labels", "major")
    records = ({field: getattr(document, field) for field in fields} for document in documents)
    path.write_text("".join(f"{json.dumps(record)}\n" for record in records))
    return path


def write_vocabulary(path):
    rows = [(c.id, c.name, "|".join(c.synonyms), "|".join(c.tree_numbers)) for c in CONCEPTS]
    rows.insert(0, ("id", "name", "synonyms", "tree_numbers"))
    path.write_text("".join("\t".join(row) + "\n" for row in rows), encoding="utf-8")
    return path


def get_heading_ids(suggestion):
    return [heading.id for heading in suggestion.headings]


def read_directory(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}
