"""Stored models identify words by their stems, so the installed stemmer must not change them."""

import Stemmer

# PyStemmer 3.0 returns different stems for the words of the first line.
EXPECTED_STEMS = """
interval:interval internal:internal international:internat interfering:interfer
organization:organiz university:universiti emergency:emergenc lateral:lateral generalized:general
communities:communiti pasted:paste added:add biologist:biolog dying:die evening:evening
studies:studi randomized:random diagnosis:diagnosi pregnancies:pregnanc inflammatory:inflammatori
carcinomas:carcinoma mortality:mortal surgically:surgic controlled:control effectiveness:effect
viruses:virus metastases:metastas bleeding:bleed sensitivity:sensit hypertensive:hypertens
"""


def test_stems_match_model_format_1():
    expected = dict(pair.split(":") for pair in EXPECTED_STEMS.split())
    stemmer = Stemmer.Stemmer("english")
    assert {word: stemmer.stemWord(word) for word in expected} == expected
