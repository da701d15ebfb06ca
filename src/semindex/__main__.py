"""`python -m semindex`."""

from semindex.cli import main

main()
