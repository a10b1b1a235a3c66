PYTHON ?= python3
VENV ?= .venv
GARDEN_VENV ?= .venv-garden
PEERS_VENV ?= .venv-peers

TPU_VENV ?= .venv-tpu
# The CUDA libraries are several GB, so only a machine with an NVIDIA driver gets them.
GPU_EXTRA ?= $(shell command -v nvidia-smi > /dev/null && echo '[gpu]')

export NO_GCE_CHECK = true

.PHONY: demo tpu test test-slow lint site parity bench bench-peers docs

demo: $(VENV)/.demo
	$(VENV)/bin/python train.py --experiment=retinanet_coco --config_file=configs/demo.yaml

test: $(VENV)/.test
	$(VENV)/bin/python -m pytest -q -n 2 --dist loadfile --no-loadscope-reorder

test-slow: $(VENV)/.test
	$(VENV)/bin/python -m pytest -q -n 2 --dist loadfile -m slow

lint: $(VENV)/.test
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

site: $(VENV)/.test
	$(VENV)/bin/mkdocs build --strict

parity: $(GARDEN_VENV)/.garden
	$(GARDEN_VENV)/bin/python -m pytest -q -n 2 --dist loadfile -m garden

bench: $(GARDEN_VENV)/.garden
	$(GARDEN_VENV)/bin/python -m benchmarks.beside_garden

bench-peers: $(VENV)/.test $(PEERS_VENV)/.peers
	$(VENV)/bin/python -m benchmarks.beside_peers --peers=$(PEERS_VENV)/bin/python

# Rewrites the generated pages and the golden configs.
docs: $(VENV)/.core
	$(VENV)/bin/python tools/generate.py

# tensorflow-tpu takes the place of tensorflow, which no extra can do: both own one folder.
tpu: | $(TPU_VENV)/bin/python
	$(TPU_VENV)/bin/python -m pip install -r requirements-tpu.txt
	$(TPU_VENV)/bin/python -m pip install --no-deps -e .

$(VENV)/bin/python $(GARDEN_VENV)/bin/python $(PEERS_VENV)/bin/python $(TPU_VENV)/bin/python:
	$(PYTHON) -m venv $(@:/bin/python=)

$(VENV)/.core: pyproject.toml constraints.txt | $(VENV)/bin/python
	$(VENV)/bin/python -m pip install -q -c constraints.txt -e .
	touch $@

$(VENV)/.demo: pyproject.toml constraints.txt | $(VENV)/bin/python
	$(VENV)/bin/python -m pip install -q -c constraints.txt -e ".$(GPU_EXTRA)"
	touch $@ $(VENV)/.core

$(VENV)/.test: pyproject.toml constraints.txt requirements-oracles.txt | $(VENV)/bin/python
	$(VENV)/bin/python -m pip install -q -c constraints.txt \
	  -e ".[tfds,export,video,mlflow,wandb,optuna,notebook,test,oracles,lint]"
	$(VENV)/bin/python -m pip install -q --no-deps -r requirements-oracles.txt
	touch $@ $(VENV)/.core

# Model Garden pins an older TensorFlow, so it gets an environment and constraints of its own.
$(GARDEN_VENV)/.garden: pyproject.toml constraints-garden.txt | $(GARDEN_VENV)/bin/python
	$(GARDEN_VENV)/bin/python -m pip install -q -c constraints-garden.txt -e ".[garden,test]"
	touch $@

$(PEERS_VENV)/.peers: requirements-peers.txt | $(PEERS_VENV)/bin/python
	$(PEERS_VENV)/bin/python -m pip install -q -r requirements-peers.txt
	touch $@
