PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
TOOLS := .venv/.tools
# A file's tests stay together and in order, since they may share a server.
PYTEST := $(BIN)/pytest --numprocesses auto --dist loadfile --no-loadscope-reorder
NOT_OURS := --ignore .venv --ignore tests --ignore bench --ignore sdk --ignore docs --ignore "console/demo/skills"

.PHONY: run test test-slow check bench messages

# Options go in ARGS: make run ARGS="--port 9000"
run: $(INSTALLED)
	@exec $(BIN)/agent-skills serve --demo $(ARGS)

# To run a part: make test ARGS=tests/services
test: $(TOOLS)
	$(PYTEST) -m "not slow" $(ARGS)

# Fresh installs and upgrades, the real embedding model and long fault runs.
# It needs a package index and the model's download.
test-slow: $(TOOLS)
	$(PYTEST) -m slow $(ARGS)

check: $(TOOLS)
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/lint-imports
	$(BIN)/mypy

bench: $(TOOLS)
	$(BIN)/python -m bench.peers $(ARGS)

# Needs GNU gettext. Text(...) marks a message that is written below the console.
messages: $(INSTALLED)
	$(BIN)/agent-skills makemessages --locale zh_Hans --no-location --no-obsolete --no-wrap $(NOT_OURS)
	msgfmt --check-format --output-file console/locale/zh_Hans/LC_MESSAGES/django.mo console/locale/zh_Hans/LC_MESSAGES/django.po

$(BIN)/python:
	@$(PYTHON) -c 'import sys; (3, 11) <= sys.version_info < (3, 16) or sys.exit("Python 3.11 to 3.15 is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv || { rm -rf .venv; exit 1; }

$(INSTALLED): pyproject.toml requirements.txt | $(BIN)/python
	@echo "Installing into .venv; the first time takes a minute or two."
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	@touch $@

$(TOOLS): $(INSTALLED) requirements-dev.txt sdk/pyproject.toml
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --requirement requirements-dev.txt --editable ./sdk
	@touch $@
