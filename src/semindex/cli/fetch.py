"""`semindex fetch`."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from semindex.cli.progress import open_progress_bar
from semindex.cli.streams import protect_inputs
from semindex.formats.pmids import read_pmids

_ATTRIBUTION = (
    "Courtesy of the U.S. National Library of Medicine. Abstracts may be under copyright; see "
    "NCBI's disclaimer: https://www.ncbi.nlm.nih.gov/About/disclaimer.html"
)

BaseUrl = Annotated[
    str | None, Option("--base-url", metavar="URL", help="A mirror to use instead of NLM's server.")
]
MeshPath = Annotated[
    Path | None,
    Option("--out", metavar="PATH", help="The output file or directory. Default: descYEAR.gz."),
]
MeshYear = Annotated[
    int | None, Option("--year", metavar="YEAR", help="The MeSH edition. Default: the newest.")
]
BaselineDirectory = Annotated[Path, Option("--out", metavar="DIR", help="The output directory.")]
FileCount = Annotated[
    int | None,
    Option(
        "--files",
        metavar="N",
        help="The number of files, spread evenly over the years. Default: all (over 50 GB).",
    ),
]
Query = Annotated[str | None, Option("--query", metavar="QUERY", help="A PubMed search query.")]
PmidsPath = Annotated[
    str | None, Option("--pmids", metavar="FILE", help="A list of PMIDs, or an export with PMIDs.")
]
CitationsPath = Annotated[
    Path, Option("--out", metavar="FILE", help="The PubMed XML file. The suffix .gz compresses it.")
]


def download_mesh(
    output_path: MeshPath = None, year: MeshYear = None, base_url: BaseUrl = None
) -> None:
    """Download the MeSH descriptors, for `train --vocabulary`."""
    from semindex.nlm import fetch_mesh

    print(_run_download(fetch_mesh, base_url, out=output_path, year=year))


def download_baseline(
    output_directory: BaselineDirectory = Path("baseline"),
    file_count: FileCount = None,
    base_url: BaseUrl = None,
) -> None:
    """Download PubMed baseline files, of 30,000 citations each. A rerun resumes."""
    from semindex.nlm import fetch_baseline

    paths = _run_download(fetch_baseline, base_url, out=output_directory, files=file_count)
    print(*paths, sep="\n")


def download_citations(
    query: Query = None,
    pmids_path: PmidsPath = None,
    output_path: CitationsPath = Path("citations.xml"),
    base_url: BaseUrl = None,
) -> None:
    """Download citations by query or by PMID. A rerun resumes.

    The environment variables NCBI_API_KEY and NCBI_EMAIL are used if they are set.
    """
    from semindex.nlm import fetch_citations

    protect_inputs(output_path, [pmids_path])
    pmids = read_pmids(pmids_path) if pmids_path else None
    count = _run_download(fetch_citations, base_url, out=output_path, query=query, pmids=pmids)
    # A pipe such as /dev/stdout must receive only XML.
    stream = sys.stdout if output_path.is_file() else sys.stderr
    print(f"{output_path}: {count:,} citations", file=stream)


def _run_download[Result](
    fetch: Callable[..., Result], base_url: str | None, **arguments: Any
) -> Result:
    """Call `fetch` with a progress bar, and then print the attribution that NLM requires."""
    if base_url:
        arguments["base_url"] = base_url
    with open_progress_bar() as progress:
        result = fetch(**arguments, progress=progress)
    print(_ATTRIBUTION, file=sys.stderr)
    return result
