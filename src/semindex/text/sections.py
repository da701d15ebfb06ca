"""Recognize the section headings of clinical notes."""

import re

# Up to six words and a colon, as in "Tobacco use:". The colon of a time or a URL does not count.
FIELD_LABEL_PATTERN = re.compile(
    r"[-*•#\s]{0,4}+([^\W\d_][\w&/'()-]*+(?: [\w&/'()-]++){0,5}) ?:(?!\d\d\b|/)"
)
# A whole line that is uppercase, or that ends in a common section name.
SECTION_TITLE_PATTERN = re.compile(
    r"[A-Z][A-Z&/' -]{2,40}\Z|(?i:(?:[a-z/]+ ){0,3}(?:history|hx|exam|examination|systems"
    r"|medications|allergies|assessment|plan|impression|labs))\Z"
)
_MAX_TITLE_LENGTH = 49


def parse_section_heading(sentence: str) -> tuple[str, bool] | None:
    """Return the name of the section that `sentence` starts, and whether text follows the name.

    A field label such as "Tobacco:" starts a section too. Return None if there is no heading.
    """
    if ":" in sentence and (label := FIELD_LABEL_PATTERN.match(sentence)):
        return label[1], label.end() < len(sentence)
    is_title = (
        len(sentence) <= _MAX_TITLE_LENGTH
        and sentence[-1:] != "."
        and SECTION_TITLE_PATTERN.match(sentence)
    )
    return (sentence, False) if is_title else None
