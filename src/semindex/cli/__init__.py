"""The command line: a thin layer over the Python API, with one module for each command."""

import atexit
import gc
import io
import logging
import os
import signal
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from semindex import SemindexError, __version__
from semindex.cli import (
    compare,
    convert,
    entities,
    evaluate,
    fetch,
    info,
    learn,
    note_training,
    notes,
    serve,
    suggest,
    train,
    wikipedia,
)
from semindex.cli.help_format import PlainHelpCommand
from semindex.formats.terminal import replace_unprintable
from semindex.utils.temporary import remove_stale_temporaries


def _create_group(help_text: str, commands: dict[str, Callable[..., None]]) -> typer.Typer:
    group = typer.Typer(
        help=help_text,
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for name, function in commands.items():
        group.command(name, cls=PlainHelpCommand)(function)
    return group


app = _create_group(
    "Assign MeSH, or any other controlled vocabulary, to literature, and tag clinical notes.",
    {
        "suggest": suggest.suggest_headings,
        "train": train.train_indexer,
        "learn": learn.update_indexer,
        "evaluate": evaluate.evaluate_indexer,
        "compare": compare.compare_methods,
        "serve": serve.serve_models,
        "info": info.describe_model,
        "convert": convert.convert_documents,
        "wikipedia": wikipedia.extract_categories,
    },
)
_notes_group = _create_group(
    "Tag the sentences of clinical notes.",
    {
        "train": note_training.train_tagger,
        "tag": notes.tag_notes,
        "rules": notes.show_rules,
        "evaluate": notes.evaluate_tagger,
    },
)
_entities_group = _create_group(
    "Find entities with a CRF. Requires the extra `neural`.",
    {
        "train": entities.train_tagger,
        "tag": entities.tag_entities,
        "evaluate": entities.evaluate_tagger,
    },
)
_fetch_group = _create_group(
    "Download MeSH and citations from NLM.",
    {
        "mesh": fetch.download_mesh,
        "baseline": fetch.download_baseline,
        "citations": fetch.download_citations,
    },
)
app.add_typer(_notes_group, name="notes")
app.add_typer(_entities_group, name="entities")
app.add_typer(_fetch_group, name="fetch")


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"semindex {__version__}")
        raise typer.Exit


@app.callback()
def _declare_global_options(
    _: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass


class StderrLogHandler(logging.Handler):
    """Log to the current `sys.stderr`, which a progress bar redirects to print above itself."""

    def emit(self, record: logging.LogRecord) -> None:
        print(f"semindex: {replace_unprintable(record.getMessage())}", file=sys.stderr)


def main(arguments: list[str] | None = None) -> None:
    """Run a command. An error that the user can correct is one line on standard error."""
    _configure_process()
    logger = logging.getLogger("semindex")
    log_handler = StderrLogHandler()
    logger.addHandler(log_handler)
    # Raising SystemExit unwinds the stack, which removes temporary files.
    previous_handler = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        with suppress(FileNotFoundError):  # there is no writable temporary directory
            remove_stale_temporaries(Path(tempfile.gettempdir()))  # left by a killed process
        app(arguments, prog_name="semindex")
    except (SemindexError, OSError) as error:
        logger.error("error: %s", error)
        sys.exit(1)
    finally:
        logger.removeHandler(log_handler)
        signal.signal(signal.SIGTERM, previous_handler)


def _configure_process() -> None:
    # semindex's own threads use all cores, and starting a BLAS thread pool only adds latency.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Importing Numba creates many long-lived objects. Collecting garbage less often, and not at
    # exit, saves a fifth of a short run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # A worker releases the GIL for each kernel, and must reacquire it quickly from the reader.
    sys.setswitchinterval(0.0001)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a printed path can contain undecodable bytes
        sys.stdout.reconfigure(errors="backslashreplace")
