"""The risk factors of the i2b2/UTHealth 2014 task.

The task scores *keys*. A key is a concept with its attribute values, such as
`DIABETES:A1C:before DCT`, `MEDICATION:ARB+diuretic:during DCT` or `SMOKER:past`. A model predicts
*classes*. A class is a concept, or one attribute value such as `time=before DCT`.
"""

from collections.abc import Iterator, Mapping, Set
from itertools import product

_TIMES = "before DCT", "during DCT", "after DCT", "continuing"
_MEDICATIONS = (
    "ACE inhibitor", "amylin", "anti diabetes", "ARB", "aspirin", "beta blocker",
    "calcium channel blocker", "diuretic", "DPP4 inhibitors", "ezetimibe", "fibrate",
    "GLP1 agonists", "meglitinides", "insulin", "metformin", "niacin", "nitrate", "obesity",
    "statin", "sulfonylureas", "thiazolidinedione", "thienopyridine",
)  # fmt: skip
CONCEPT_ATTRIBUTES: dict[str, dict[str, tuple[str, ...]]] = {
    "DIABETES": {"indicator": ("mention", "A1C", "glucose"), "time": _TIMES},
    "CAD": {"indicator": ("mention", "event", "test", "symptom"), "time": _TIMES},
    "HYPERTENSION": {"indicator": ("mention", "high bp"), "time": _TIMES},
    "HYPERLIPIDEMIA": {
        "indicator": ("mention", "high chol.", "high LDL", "high-chol", "high-ldl"),
        "time": _TIMES,
    },
    "OBESE": {"indicator": ("mention", "BMI", "waist circum."), "time": _TIMES},
    "MEDICATION": {"type1": _MEDICATIONS, "type2": ("", *_MEDICATIONS), "time": _TIMES},
    "SMOKER": {"status": ("current", "past", "ever", "never", "unknown")},
    "FAMILY_HIST": {"indicator": ("present", "not present")},
}
# A note has exactly one key for each of these concepts.
DEFAULT_KEYS = {"SMOKER": "SMOKER:unknown", "FAMILY_HIST": "FAMILY_HIST:not present"}
_CANONICAL_VALUES = {
    value.lower(): value
    for attributes in CONCEPT_ATTRIBUTES.values()
    for values in attributes.values()
    for value in values
}


def build_key(concept: str, attributes: Mapping[str, str]) -> str:
    """Return the key, with canonical letter case and medication order. Invalid values are kept."""
    raw_values = (attributes.get(name, "").strip().lower() for name in CONCEPT_ATTRIBUTES[concept])
    values = [_CANONICAL_VALUES.get(value, value) for value in raw_values]
    if concept == "MEDICATION":
        values[:2] = ["+".join(sorted(filter(None, values[:2]), key=str.lower))]
    return ":".join([concept, *values])


def get_key_attributes(key: str) -> dict[str, str] | None:
    """Return the attribute values of `key` by name, or None if `key` is invalid."""
    concept, *values = key.split(":")
    if concept == "MEDICATION" and values:
        values[:1] = values[0].partition("+")[::2]
    valid_values = CONCEPT_ATTRIBUTES.get(concept)
    if valid_values is None or len(values) != len(valid_values):
        return None
    attributes = dict(zip(valid_values, values, strict=True))
    is_valid = all(value in valid_values[name] for name, value in attributes.items())
    return attributes if is_valid else None


def get_key_classes(key: str) -> list[str]:
    """Return the classes that make up `key`, or an empty list if `key` is invalid."""
    if (attributes := get_key_attributes(key)) is None:
        return []
    value_classes = (f"{name}={value}" for name, value in attributes.items() if value)
    return [key.partition(":")[0], *value_classes]


def decode_keys(
    class_scores: Mapping[str, float], predicted_classes: Set[str]
) -> Iterator[tuple[str, float]]:
    """Yield a sentence's keys, each with the minimum score of its classes."""
    for concept in filter(predicted_classes.__contains__, CONCEPT_ATTRIBUTES):
        attribute_names = CONCEPT_ATTRIBUTES[concept]
        selected_values = [
            _select_values(concept, name, class_scores, predicted_classes)
            for name in attribute_names
        ]
        for combination in product(*selected_values):
            values, value_scores = zip(*combination, strict=True)
            attributes = dict(zip(attribute_names, values, strict=True))
            if concept == "MEDICATION":
                # Only the most probable `type1` forms a combination drug with `type2`.
                is_most_probable = combination[0] == selected_values[0][0]
                is_duplicate = attributes["type1"] == attributes["type2"]
                if is_duplicate and not is_most_probable:
                    continue
                if is_duplicate or not is_most_probable:
                    attributes["type2"] = ""
            yield build_key(concept, attributes), min(class_scores[concept], *value_scores)


def _select_values(
    concept: str, name: str, class_scores: Mapping[str, float], predicted_classes: Set[str]
) -> list[tuple[str, float]]:
    """Return (value, score) for the attribute `name`, in descending order of score.

    These are all predicted values that are valid for `concept`, or else the most probable one.
    """
    ranked_values = [
        (value, class_scores[f"{name}={value}"])
        for value in CONCEPT_ATTRIBUTES[concept][name]
        if f"{name}={value}" in class_scores
    ]
    ranked_values.sort(key=lambda pair: -pair[1])
    predicted_values = [pair for pair in ranked_values if f"{name}={pair[0]}" in predicted_classes]
    if name == "type2":  # optional, with at most one value
        return predicted_values[:1] or [("", 1.0)]
    if predicted_values and concept not in DEFAULT_KEYS:
        return predicted_values
    return ranked_values[:1]
