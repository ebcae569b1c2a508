PYTHON ?= python3
TORCH ?= 2.13.0
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/installed
CONDA ?= $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool))) conda)

define NO_TORCH_FOR_THIS_MAC
pip has no torch $(TORCH) for this Mac: it needs macOS 14 or newer, and a Python built for Apple silicon.
conda has one. With conda, or with Miniforge (https://conda-forge.org/download/):
    conda env create -f environment.yml
    conda activate gradschool
    gradschool start
endef
export NO_TORCH_FOR_THIS_MAC

.PHONY: start site test test-site test-others test-all test-slow test-floors lint test-browser test-install test-conda test-torch-versions test-gpu benchmark

start: $(INSTALLED)
	$(BIN)/gradschool start $(ARGS)

site: $(INSTALLED)
	$(BIN)/python course/site/build.py

test: $(INSTALLED)
	$(BIN)/pytest -q -n 2 --dist loadgroup -m 'not (slow or browser or install or site or others)'

test-all: lint test test-slow test-browser test-site test-others test-install test-conda test-floors

test-slow: $(INSTALLED)
	$(BIN)/pytest -q -n 2 --dist loadgroup -m 'slow and not (browser or install or site or others)'

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/gradschool build --check

test-browser: $(INSTALLED)
	$(BIN)/pytest -q -m browser

test-site: site
	$(BIN)/pytest -q -m site

test-others: $(VENV)/others
	$(BIN)/pytest -q -m others

test-install: $(INSTALLED)
	$(BIN)/pytest -q -n 2 --dist loadgroup -m install

test-conda:
	rm -rf .envs/conda
	$(CONDA) env create --quiet --yes --prefix $(CURDIR)/.envs/conda --file environment.yml
	$(CONDA) run --prefix $(CURDIR)/.envs/conda python -m pip install --quiet pytest
	$(CONDA) run --prefix $(CURDIR)/.envs/conda python -m pytest -q autograder/tests/grading/test_nbgrader_commands.py -k 'not private_seed'

# Each dependency at the floor that pyproject.toml gives it. torch's floor is in test-torch-versions.
test-floors: $(INSTALLED)
	rm -rf .envs/floors
	$(BIN)/python autograder/tests/environments.py .envs/floors
	.envs/floors/bin/python -m pytest -q -n 2 --dist loadgroup -m 'not (browser or install or site or others)' -k 'not solved_notebook' \
		--ignore autograder/tests/reports/test_pages.py \
		$(addprefix autograder/tests/,compatibility lessons lms reports show sandbox/test_cluster.py grading/test_as_in_a_notebook.py)

test-torch-versions: $(addprefix test-on-torch-,2.10.0 2.14.1)

# conda-forge has CPU builds of each, where pip's would bring CUDA.
test-on-torch-%:
	test -d .envs/torch-$* || $(CONDA) create --quiet --yes --prefix $(CURDIR)/.envs/torch-$* \
		--override-channels --channel conda-forge python=3.13 pytorch-cpu=$* numpy pip
	.envs/torch-$*/bin/python -m pip install --quiet --editable . pytest pytest-xdist
	.envs/torch-$*/bin/python -m pytest -q -n 2 \
		$(addprefix autograder/tests/,check tracing practice course/test_exercises.py course/test_lessons.py course/test_error_index.py grading/test_every_lesson.py)

# Installs nothing: it takes the local environment if there is one, and else the machine's own Python.
test-gpu:
	GRADSCHOOL_DEVICE=cuda $(firstword $(wildcard $(BIN)/python) $(PYTHON)) -m pytest -q autograder/tests/course/test_exercises.py autograder/tests/practice/test_problems.py

benchmark: $(INSTALLED)
	$(BIN)/python autograder/benchmarks/lesson_speed.py
	$(BIN)/python autograder/benchmarks/mutation_score.py
	$(BIN)/python autograder/benchmarks/generated_problems.py
	$(BIN)/python autograder/benchmarks/engine_agreement.py 30000
	$(BIN)/python autograder/benchmarks/stereo_margin.py 20
	$(BIN)/python autograder/benchmarks/explain_speed.py
	$(BIN)/python autograder/benchmarks/copied_work.py
	$(BIN)/python autograder/benchmarks/grading_speed.py
	$(BIN)/python autograder/benchmarks/grading_speed.py --scale

$(INSTALLED): pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit("gradschool needs Python 3.11 or newer. Name one with: make PYTHON=python3.12" if sys.version_info < (3, 11) else 0)'
	@if [ "$$(uname)" = Darwin ] && ! { [ "$$($(PYTHON) -c 'import platform; print(platform.machine())')" = arm64 ] \
		&& [ "$$(sw_vers -productVersion | cut -d. -f1)" -ge 14 ]; }; then echo "$$NO_TORCH_FOR_THIS_MAC" >&2; exit 1; fi
	$(PYTHON) -m venv $(VENV)
# On Linux the default torch brings gigabytes of CUDA, which is no use without a GPU.
	@if [ "$$(uname)" = Linux ] && ! command -v nvidia-smi >/dev/null; then \
		echo "Fetching the CPU build of torch"; \
		$(BIN)/python -m pip install --quiet --no-deps --retries 0 --timeout 10 \
			--index-url https://download.pytorch.org/whl/cpu torch==$(TORCH) 2>/dev/null \
		|| echo "It is out of reach: taking the default build"; \
	fi
	$(BIN)/python -m pip install --quiet torch==$(TORCH) --editable '.[dev]'
	touch $@

$(VENV)/others: $(INSTALLED)
	$(BIN)/python -m pip install --quiet torch==$(TORCH) --editable '.[others]'
	touch $@
