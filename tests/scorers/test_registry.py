"""A process imports only the scorers that its models use."""

import subprocess
import sys

from semindex.scorers.registry import SCORER_CLASSES

INTERFACE_MODULES = {"base", "candidates", "evidence", "options", "pipeline", "registry"}
LABEL_TREE_MODULES = {"label_tree", "label_tree_scoring", "label_clusters"}


def list_implementation_modules(statement):
    """Return the scorer modules that a new process has imported after `statement`."""
    program = f"import sys\n{statement}\nprint(*sys.modules)"
    module_names = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    prefix = "semindex.scorers."
    scorer_modules = {name.removeprefix(prefix) for name in module_names if name.startswith(prefix)}
    return scorer_modules - INTERFACE_MODULES


def test_importing_the_indexer_imports_no_scorer():
    assert list_implementation_modules("from semindex import Indexer") == set()


def test_importing_the_note_tagger_imports_no_scorer():
    scorer_modules = {path.partition(":")[0] for path in SCORER_CLASSES.values()}
    assert scorer_modules.isdisjoint(list_implementation_modules("from semindex import NoteTagger"))


def test_loading_the_starter_imports_only_its_five_scorers():
    modules = list_implementation_modules("from semindex import Indexer\nIndexer.load()")
    assert modules == {"lexicon", "overlap", "association", "label_statistics", *LABEL_TREE_MODULES}
