PYTHON ?= python$(shell cat .python-version)
FOOTAGE ?= ../shared/footage
BIN := .venv/bin
# Activated, or OpenTimelineIO is compiled for whichever Python its build finds first.
INSTALL := . $(BIN)/activate && python -m pip install --constraint constraints.txt --editable
# More than a small machine has cores, since many tests wait. Each takes up to 4 GB.
WORKERS ?= 3
# With these glibc keeps freed memory, and asks for large pages. That saves many page faults.
MALLOC := glibc.malloc.hugetlb=1:glibc.malloc.trim_threshold=268435456:glibc.malloc.mmap_threshold=33554432
PARALLEL := GLIBC_TUNABLES=$(MALLOC) $(BIN)/pytest -n $(WORKERS) --dist worksteal

# Paths reach the shell as variables, so that no character in one is special.
override VIDEO := $(value VIDEO)
export VIDEO FOOTAGE

.PHONY: demo test test-quick test-benchmarks test-extras lint studio bench trust papers speed cameras train-demo footage constraints

demo: .venv/installed
ifeq ($(VIDEO),)
	@$(BIN)/python -m backglance.ui.cli.demo out/demo
else
	@$(BIN)/backglance chat -- "$$VIDEO"
endif

test: .venv/installed-dev
ifeq ($(ARGS),)
	$(PARALLEL)
else
	$(BIN)/pytest $(ARGS)
endif

test-quick: .venv/installed-dev
	$(PARALLEL) -m 'not (cluster or training or benchmark or slow or real_model or server)' $(ARGS)

test-benchmarks: .venv/installed-dev
	$(BIN)/pytest -m benchmark $(ARGS)

test-extras: .venv/installed-dev
	$(INSTALL) '.[ray,train]'
	$(BIN)/pytest -m 'cluster or training' $(ARGS)

lint: .venv/installed-dev
	@mkdir -p .venv/typing && ln -sfn ../.. .venv/typing/backglance
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

studio: .venv/installed-dev
	LANGGRAPH_CLI_NO_ANALYTICS=1 LANGGRAPH_NO_VERSION_CHECK=true $(BIN)/langgraph dev --no-reload $(ARGS)

bench: footage .venv/installed out/reel/questions.jsonl
	$(BIN)/backglance eval custom out/reel/questions.jsonl --out out/bench \
		--method backglance,uniform,recent,blind $(ARGS)

CASES ?= tests/benchmarks/cases/held-out
trust: footage .venv/installed
	BACKGLANCE_HOME=out/trust-memory $(BIN)/backglance eval custom $(CASES) \
		--videos "$$FOOTAGE" --out out/trust $(ARGS)
	BACKGLANCE_HOME=out/trust-memory $(BIN)/python tests/benchmarks/trust.py $(CASES) "$$FOOTAGE"

# Each in a memory of its own, so that each pays for all its watching. The last run only reports.
PAPERS := backglance,oasis,eventmem,tapestry,deltastreamer
papers: footage .venv/installed out/short/questions.jsonl
	for method in $$(echo $(PAPERS) | tr , ' ') $(PAPERS); do \
		$(BIN)/backglance eval custom out/short/questions.jsonl --out out/papers \
			--method $$method --home out/papers-memory/$$method $(ARGS) || exit; \
	done

speed: footage .venv/installed-dev out/reel/questions.jsonl
	$(BIN)/python tests/benchmarks/speed.py out/reel $(ARGS)

cameras: footage .venv/installed
	BACKGLANCE_HOME=out/cameras $(BIN)/python tests/benchmarks/cameras.py "$$FOOTAGE" $(ARGS)

train-demo: .venv/installed
	$(INSTALL) '.[train]'
	$(BIN)/python tests/benchmarks/train_demo.py $(ARGS)

footage:
	@test -f "$$FOOTAGE/make_reel.py" || { echo "The benchmark's footage is not part of this \
	repository, and $$FOOTAGE/make_reel.py is missing. Name its folder with FOOTAGE=DIR, or see \
	docs/evaluation.md to use your own." >&2; exit 2; }

out/reel/questions.jsonl: | footage .venv/installed
	$(BIN)/python "$$FOOTAGE/make_reel.py" out/reel

# Every clip of under 15 seconds, which is short enough for the slowest method.
SHORT := basketball-fast-break city-bikes-montage dashcam-highway football-free-kick \
	grey-saloon-review sailing-boats spreadsheet-tutorial warehouse-tour wrap-in-car
out/short/questions.jsonl: | footage .venv/installed
	mkdir -p out/short/clips
	for clip in $(SHORT); do cp -f "$$FOOTAGE/clips/$$clip.mp4" out/short/clips; done
	grep $(SHORT:%=-e %.mp4) "$$FOOTAGE/questions.jsonl" > out/short/chosen.jsonl
	$(BIN)/python "$$FOOTAGE/make_reel.py" out/short --clips out/short/clips \
		--questions out/short/chosen.jsonl

# Pins what is installed. PyTorch chooses its own GPU libraries, which differ by platform.
constraints:
	{ echo "# The tested versions. Written by \`make constraints\`."; \
	$(BIN)/python -m pip list --format=freeze --exclude-editable \
	| grep -viE '^(pip=|triton=|nvidia-|cuda-)' | sed 's/+.*//'; } > constraints.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14))' || { echo "Backglance needs \
	Python 3.14. Install it, or name its path: make PYTHON=..." >&2; exit 2; }
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into .venv. The first time, this downloads PyTorch and takes a few minutes."
	$(INSTALL) '.[timeline]'
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[dev]'
	@touch $@ .venv/installed
