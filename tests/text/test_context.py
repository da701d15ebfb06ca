import re

import pytest

# `{word letters}` marks a word to check, with a letter for each of its expected contexts.
CASES = [
    "Denies {smoking n}.",
    "The patient denies any {fever n}, {chills n} or {cough n} but has {pain}.",
    "{Quit h} in 1990.",
    "{Smoked h} for years, quit in 1990.",
    "Father had an {MI o}.",
    "{fever n}: none",
    "{Diabetic}, {tobacco n}: never",
    "{Tobacco n}: denies; {alcohol}: daily",
    "Negative for: {fever n}, {rash n}",
    "The {scan} was negative for {embolism n}.",
    "{Pneumonia n} was ruled out.",
    "Cannot rule out {pneumonia}.",
    "No {fever n}, she has {diabetes}.",
    "NO HISTORY OF {ASTHMA nh}",
    "She doesn't {drink n}.",
    "Non-{smoker n} with {gout}.",
    "Non-insulin-dependent {diabetes}.",
    "Gram negative {sepsis}.",
    "Feels quite {tired}.",
    "{Diabetes o} in her mother.",
    "Lives with his wife and {smokes}.",
    "His wife reports that he has {angina}.",
    "Mother has {diabetes o} and the patient has {asthma}.",
    "A 3-day history of {cough}.",
    "FAMILY HISTORY:\n{Stroke o}.\n\nHas {gout}.",
    "PAST MEDICAL HISTORY: {Gout h}. {Asthma h}.\nHISTORY OF PRESENT ILLNESS: {Cough}.",
]
CONTEXT_BY_LETTER = {"n": "negated", "h": "historical", "o": "other_person"}
MARKUP_PATTERN = re.compile(r"\{(\w+) ?(\w*)\}")


@pytest.mark.parametrize("case", CASES)
def test_marked_words_have_exactly_the_expected_contexts(case, tagger):
    [note] = tagger.tag(MARKUP_PATTERN.sub(r"\1", case))
    contexts = [context for sentence in note.sentences for context in sentence.context]
    for match in MARKUP_PATTERN.finditer(case):
        word, letters = match.groups()
        offset = len(MARKUP_PATTERN.sub(r"\1", case[: match.start()]))
        actual = {context.kind for context in contexts if context.start <= offset < context.end}
        assert actual == {CONTEXT_BY_LETTER[letter] for letter in letters}, word
