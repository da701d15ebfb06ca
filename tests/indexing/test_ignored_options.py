"""An option that could have no effect is an error."""

import pytest
from support.synthetic_citations import VOCABULARY, get_heading_ids, make_documents

from semindex import Aids, Concept, Indexer, SemindexError, Vocabulary

LONG_NAME = "chronic relapsing inflammatory optic nerve sheath disorder"


@pytest.mark.parametrize(
    "options",
    [
        ["--encoder", "some/encoder"],
        ["--preset", "nonsense"],
        ["--preset", "fast"],
        ["--seed", "3"],
        ["--skip-unknown-labels"],
        ["--memory", "1GB"],
        ["--epochs", "2"],
        ["--wikipedia", "missing.xml"],
        ["--device", "cpu"],
        ["--resume"],
        ["--labels-column", "mesh"],
        ["--input-format", "csv"],
        ["--language", "fr"],
        ["--encoding", "cp1252"],
    ],
    ids=" ".join,
)
def test_vocabulary_only_command_rejects_training_options(cli, tmp_path, options):
    error = cli("train", "--vocabulary", "mesh", "--out", tmp_path / "model", *options).error
    assert f"{options[0]} would be ignored" in error
    assert not list(tmp_path.iterdir())


def test_vocabulary_only_command_accepts_vocabulary_file_options(cli, tmp_path):
    vocabulary_path = tmp_path / "terms.csv"
    vocabulary_path.write_text("uri,label_en,label_fr\nT1,fever,fièvre\n", "cp1252")
    options = ["--language", "fr", "--encoding", "cp1252", "--threads", "1", "--preset", "default"]
    result = cli("train", "--vocabulary", vocabulary_path, "--out", tmp_path / "model", *options)
    assert result.exit_code == 0
    assert [concept.name for concept in Indexer.load(tmp_path / "model").vocabulary] == ["fièvre"]


@pytest.mark.parametrize(
    ("options", "expected_names"),
    [
        ({"preset": "nonsense"}, "preset"),
        ({"seed": 1, "memory": "1GB"}, "seed, memory"),
        ({"aids": Aids(encoder="some/encoder")}, "aids.encoder"),
    ],
)
def test_train_without_documents_rejects_training_options(options, expected_names):
    with pytest.raises(SemindexError, match=f"^{expected_names} would be ignored"):
        Indexer.train(None, VOCABULARY, **options)


@pytest.mark.parametrize(
    "only", [["Randomized Controlled Trial"], ["V03"], ["Asthma", "under:Clinical Trial"]]
)
def test_only_rejects_publication_types(starter, only):
    with pytest.raises(SemindexError, match=f"never assigns '{only[-1]}': publication types"):
        starter.suggest("A trial in asthma", only=only)


def test_suggest_command_rejects_a_publication_type(cli):
    error = cli("suggest", "--text", "A trial", "--only", "Randomized Controlled Trial").error
    assert "publication types" in error


def test_exclude_must_leave_an_assignable_heading(starter, indexer):
    with pytest.raises(SemindexError, match="removes every assignable heading that only selects"):
        starter.suggest("Asthma", only="Asthma", exclude="C08")
    with pytest.raises(SemindexError, match="removes every assignable heading of this model"):
        indexer.suggest("Asthma", exclude=[concept.id for concept in indexer.vocabulary])


def test_only_accepts_an_untrained_heading_that_matches_by_name():
    vocabulary = Vocabulary([*VOCABULARY, Concept("NEW", "zebra fever")])
    indexer = Indexer.train(make_documents(200), vocabulary, preset="fast")
    [suggestion] = indexer.suggest("An outbreak of zebra fever", only="NEW", limit=1)
    assert get_heading_ids(suggestion) == ["NEW"]


def test_only_rejects_an_untrained_heading_whose_name_is_too_long_to_match():
    indexer = Indexer.train(None, Vocabulary([Concept("A", "fever"), Concept("B", LONG_NAME)]))
    with pytest.raises(SemindexError, match="never assigns 'B': no training document had it"):
        indexer.suggest(LONG_NAME, only="B")
