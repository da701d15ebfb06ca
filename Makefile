# The version in .python-version has wheels for every extra. The base install also runs on later ones.
PYTHON ?= $(shell python$$(cat .python-version) -c 'import sys; print(sys.executable)' 2>/dev/null \
	|| echo python3)
BIN = .venv/bin
INSTALL = $(BIN)/python -m pip install --quiet --editable

.PHONY: demo test browser starter

demo: .venv/installed
	$(BIN)/semindex suggest examples/citations.jsonl --format table

test: .venv/installed-dev browser
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy
	OMP_NUM_THREADS=1 $(BIN)/pytest -q --numprocesses logical --maxprocesses 4 --dist loadfile

# The review page is tested in Chromium: one on the PATH, or else Debian's, or else Playwright's.
browser: .venv/installed-dev
	@command -v chromium || command -v chromium-browser || command -v google-chrome \
		|| { [ "$$(id -u)" = 0 ] && apt-get update -qq \
			&& apt-get install -qq --no-install-recommends chromium >/dev/null; } \
		|| $(BIN)/playwright install chromium

# MESH is a directory with train-*.jsonl.gz and vocabulary.tsv.gz.
starter: .venv/installed
	$(BIN)/semindex train $(MESH)/train-*.jsonl.gz --vocabulary $(MESH)/vocabulary.tsv.gz \
		--out src/semindex/starter --description "$$(cat src/semindex/NOTICE)"

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(INSTALL) '.[dev]'
	touch $@ .venv/installed
