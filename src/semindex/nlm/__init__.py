"""Downloads of MeSH and citations from the U.S. National Library of Medicine."""

from semindex.nlm.citations import fetch_citations
from semindex.nlm.downloads import fetch_baseline, fetch_mesh

__all__ = ["fetch_baseline", "fetch_citations", "fetch_mesh"]
