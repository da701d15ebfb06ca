"""The English trigger phrases that mark words as negated, historical or about another person.

Commas separate phrases, `a|b` matches either word, and a number matches its whole range (1990
matches any year). Among overlapping phrases, the longest applies.
"""

# The bits and their names are part of the model format.
NEGATED = 1
HISTORICAL = 2
OTHER_PERSON = 4
CONTEXT_FLAGS = {"negated": NEGATED, "historical": HISTORICAL, "other_person": OTHER_PERSON}
_ALL_CONTEXTS = NEGATED | HISTORICAL | OTHER_PERSON

# The actions of a trigger.
FORWARD = 0  # set the context until the end of the clause
BACKWARD = 1  # set it for the preceding part of the clause
FIELD_VALUE = 2  # BACKWARD, if the trigger is the whole value of a field, as in "fever: none"
NEXT_WORD = 3  # set it for the next word
TERMINATE = 4  # end its scope
NEW_CLAUSE = 5  # TERMINATE, if the trigger follows a comma or "and"

_RELATIVE = (
    "father|mother|dad|mom|mum|parent|parents|brother|brothers|sister|sisters|sibling|siblings|son"
    "|sons|daughter|daughters|grandfather|grandmother|grandparent|grandparents|uncle|uncles|aunt"
    "|aunts|cousin|cousins|niece|nephew|relative|relatives|wife|husband|spouse|partner|boyfriend"
    "|girlfriend|roommate|friend|coworker"
)
_DETERMINER = "his|her|their|the|a|an|one|both|two|several|multiple"
_KINSHIP_MODIFIER = "maternal|paternal|older|younger|twin"
_PATIENT = "patient, the patient, pt, patient|pt denies"
_COPULA = "is|are|was|were|been|be"
_NEGATED_AUXILIARY = "don|doesn|didn|isn|aren|wasn|weren|hasn|haven|hadn|couldn|can|won"
_MULTIWORD_NEGATIONS = (
    "not present|seen|detected|found, none reported|known|noted, patient|pt denies, "
    "never used|smoked, denies use|any"
)
_REPORTING_VERB = (
    "reports|reported|states|stated|says|said|notes|noticed|describes|admits|endorses|complains"
    "|complained"
)

# Each row has context flags, an action, and trigger phrases.
TRIGGERS: list[tuple[int, int, str]] = [
    (
        NEGATED,
        FORWARD,
        f"no, not, nor, neither, never, none, without, w o, cannot, {_NEGATED_AUXILIARY} t, "
        "doesnt, didnt, deny|denies|denied|denying, denial of, negative|neg for, free of, "
        "absence|lack of, fail|fails|failed to reveal|show|demonstrate|identify|detect, "
        "ruled out for, rules out, resolution of, unremarkable for, "
        "abstains|abstained|abstinent from, pertinent negatives, rather than, no longer, ve for, "
        f"{_COPULA} negative for, {_COPULA} ruled out for, {_COPULA} not found|noted to, "
        f"{_MULTIWORD_NEGATIONS}",
    ),
    (
        NEGATED,
        BACKWARD,
        f"{_COPULA} negative|absent|denied|excluded|unlikely, {_COPULA} ruled out, "
        f"{_COPULA} not seen|present|identified|found|noted|detected|observed|appreciated|evident, "
        f"has|have|had|now resolved, {_COPULA} resolved",
    ),
    (
        NEGATED,
        FIELD_VALUE,
        "no, none, never, nil, negative, neg, absent, denied, denies, resolved, ruled out, free, "
        f"{_MULTIWORD_NEGATIONS}",
    ),
    (
        NEGATED,
        NEXT_WORD,
        "non, absent, negative, no|without change|changes|increase|improvement|difficulty, "
        "no significant|interval change|changes",
    ),
    (
        NEGATED,
        TERMINATE,
        "which, who, because, since, secondary|due to, cause|causes|source|etiology|reason of|for, "
        "positive for, presents|presented|presenting, complains|complaining, admits|endorses, "
        "yes, still, so, other than, aside|apart from, besides, despite, instead, until",
    ),
    (
        NEGATED,
        NEW_CLAUSE,
        f"he, she, they, {_PATIENT}, there, has, had, is, was, does, {_REPORTING_VERB}, smokes, "
        "drinks, uses, takes, continues, remains, positive, now, only, quit, lives",
    ),
    (
        HISTORICAL,
        FORWARD,
        "history, hx, h o, pmh, pmhx, psh, s p, status post, past, previous, previously, prior, "
        "former, formerly, ex, remote, used to, no longer, quit, stopped, gave up, in 1990",
    ),
    (
        HISTORICAL,
        BACKWARD,
        "years|year|yrs|months|decades ago, in the past, in the remote|distant past, in 1990, "
        "quit, as a child|teenager, in childhood, in his|her youth|teens|twenties",
    ),
    (HISTORICAL, FIELD_VALUE, "former, past, remote, previously, formerly"),
    (
        HISTORICAL,
        TERMINATE,
        "who, presents|presented|presenting, complains|complaining, now, currently, current, "
        "today, admitted, comes, continues, still, new",
    ),
    (HISTORICAL, NEW_CLAUSE, f"he, she, {_PATIENT}, is, has, smokes, drinks, uses, takes"),
    (
        OTHER_PERSON,
        FORWARD,
        f"{_RELATIVE}, family history|hx|member|members, family medical history, fh, fhx, "
        "fam hx, family h o",
    ),
    (
        OTHER_PERSON,
        BACKWARD,
        f"in {_RELATIVE}, in {_DETERMINER}|{_KINSHIP_MODIFIER} {_RELATIVE}|family, "
        f"in {_DETERMINER} {_KINSHIP_MODIFIER} {_RELATIVE}, "
        f"in the patient s {_RELATIVE}|family, in family",
    ),
    (OTHER_PERSON, FIELD_VALUE, f"{_RELATIVE}, {_KINSHIP_MODIFIER} {_RELATIVE}"),
    (
        OTHER_PERSON,
        TERMINATE,
        f"{_PATIENT}, himself, herself, personal, {_REPORTING_VERB}, brought",
    ),
    (OTHER_PERSON, NEW_CLAUSE, "he, she"),
    (_ALL_CONTEXTS, TERMINATE, "but, however, although, though, except, whereas, nevertheless"),
    # Pseudo-triggers have no effect, but take precedence over the triggers that they contain.
    (
        0,
        FORWARD,
        "not only|necessarily|certain|sure, gram negative, not ruled out, "
        "not been|be ruled out, cannot be ruled out, cannot be excluded, not|cannot rule out, "
        "not|cannot exclude, not well|adequately controlled, not controlled|improved|resolved, "
        "non insulin|st|q|small|hodgkin, with or without, whether or not, "
        "history of present, history of the present, social history|hx, history and physical, "
        "hour|day|week|month history, prior to, the past, "
        "in the past few|several|day|week|month|year, "
        f"with|by|per|to {_RELATIVE}, with|by|per|to {_DETERMINER} {_RELATIVE}, "
        f"with {_DETERMINER} {_RELATIVE} and {_RELATIVE}, mother|father of, relative to|risk",
    ),
]
