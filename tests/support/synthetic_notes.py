"""Synthetic, model-labelled notes with i2b2 keys. They never negate a condition."""

import random
from xml.sax.saxutils import quoteattr

from semindex import Annotation, Document
from semindex.data import i2b2

# Brackets mark the annotated span of each sentence.
FINDINGS = {
    "DIABETES:mention:during DCT": ["She has [diabetes].", "Seen today for [diabetes]."],
    "DIABETES:A1C:before DCT": ["Last spring the [A1C was 8.4]."],
    "HYPERTENSION:mention:during DCT": ["He has [hypertension].", "[Hypertension] is stable."],
    "CAD:event:before DCT": ["Had an [MI] in 2004.", "An [MI] was treated with a stent."],
    "MEDICATION:metformin:during DCT": ["Takes [metformin] 500 mg b.i.d. with meals."],
    "MEDICATION:statin:during DCT": ["Takes [simvastatin] at night.", "On [simvastatin] daily."],
    "MEDICATION:ARB+diuretic:during DCT": ["Continues [Hyzaar] each morning."],
    "FAMILY_HIST:present": ["[Brother died young of a coronary]."],
}
SMOKING = {
    "SMOKER:current": ["[Smokes] a pack a day.", "Still [smokes] cigars."],
    "SMOKER:past": ["[Quit smoking] in 1990.", "A [former smoker]."],
    "SMOKER:never": ["[Never smoked].", "[Denies smoking]."],
}
FILLER_SENTENCES = [
    "She has a mild cough.",
    "He has knee pain on stairs.",
    "Lungs are clear.",
    "Never travels.",
    "Sleep is stable.",
    "Takes a walk each morning.",
    "Seen today for a rash.",
    "Return in 3 months.",
    "Had a cold in March.",
]
UNLABELLED = [
    f"{start} {word} {end}. Visit {visit}."
    for visit in range(4)
    for start, word, end in [
        ("On", "rosuvastatin", "daily, like simvastatin at night"),
        ("Plays", "tennis", "on grass"),
    ]
]


def make_surname(patient_id):
    return "Zq" + "".join("abcdefghij"[int(digit)] for digit in str(patient_id)) + "vik"


def make_notes(count, seed=0):
    """Each patient has three notes, which all contain the patient's name and record number."""
    generator = random.Random(seed)
    notes = []
    for index in range(count):
        patient_id = 100 + 1000 * seed + index // 3
        keys = [*generator.sample(list(FINDINGS), 3), *generator.sample(list(SMOKING), index % 2)]
        sentences = [(key, generator.choice((FINDINGS | SMOKING)[key])) for key in keys]
        sentences += [(None, sentence) for sentence in generator.sample(FILLER_SENTENCES, 4)]
        generator.shuffle(sentences)
        text = f"Mr. {make_surname(patient_id)}, record X{patient_id}77.\n\n"
        annotations = []
        for key, sentence in sentences:
            if key:
                start = len(text) + sentence.index("[")
                annotations.append(Annotation(key, start, len(text) + sentence.index("]") - 1))
            text += sentence.replace("[", "").replace("]", "") + generator.choice([" ", "\n"])
        concepts = {key.partition(":")[0] for key in keys}
        keys += [key for concept, key in i2b2.DEFAULT_KEYS.items() if concept not in concepts]
        notes.append(
            Document(
                id=f"{patient_id}-0{index % 3 + 1}",
                text=text,
                patient=str(patient_id),
                labels=sorted(keys),
                annotations=annotations,
            )
        )
    return notes


def write_i2b2(directory, notes):
    directory.mkdir()
    for note in notes:
        elements = []
        for key in note.labels:
            concept = key.partition(":")[0]
            attributes = " ".join(f'{k}="{v}"' for k, v in i2b2.get_key_attributes(key).items())
            spans = "".join(
                f'<{concept} start="{start}" end="{end}" '
                f"text={quoteattr(note.text[start:end])} {attributes}/>"
                for label, start, end in note.annotations
                if label == key
            )
            elements.append(f"<{concept} {attributes}>{spans}</{concept}>")
        xml = f"<root><TEXT><![CDATA[{note.text}]]></TEXT><TAGS>{''.join(elements)}</TAGS></root>"
        (directory / f"{note.id}.xml").write_text(xml)
    return directory


def make_sentences(note_count, seed=0):
    """Return the sentences of `make_notes` as records, with labels such as Tobacco:past."""
    prefixes = {"SMOKER": "Tobacco", "MEDICATION": "Drug", "DIABETES": "Diabetes"}
    records = []
    for note in make_notes(note_count, seed):
        offset = 0
        for line in note.text.replace(". ", ".\n").replace("Mr.\n", "Mr. ").splitlines():
            keys = [
                key.split(":")
                for key, start, _ in note.annotations
                if offset <= start < offset + len(line)
            ]
            labels = [f"{prefixes[key[0]]}:{key[1]}" for key in keys if key[0] in prefixes]
            offset += len(line) + 1
            if line:
                ids = {"id": f"{note.id}-{offset}", "doc_id": note.id, "patient_id": note.patient}
                records.append({**ids, "text": line, "labels": labels})
    return records
