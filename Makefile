PYTHON ?= python3
BIN := .venv/bin
PROTOS := $(wildcard protos/cotally/v1/*.proto)
GENERATED ?= client
RELEASED := a8b5412

.PHONY: demo test test-checked test-postgres lint bench protos check-protos

demo: .venv/installed
	$(BIN)/python examples/demo.py

test: .venv/test
	$(BIN)/pytest

# With numba's bounds checks, and with the branches for large data taken on small data.
test-checked: .venv/test
	COTALLY_CHECKED=1 EXAMPLES=25 $(BIN)/pytest tests/kernels tests/engine -k "not public_data"

# The same calls on the other store.
test-postgres: .venv/test
	TEST_STORE=postgres EXAMPLES=10 $(BIN)/pytest tests/engine tests/client \
		$(patsubst %,tests/service/test_%.py,writes loads details) -k "not public_data"

lint: .venv/test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm install --silent
	npm run --silent lint

bench: .venv/test .venv/bench .venv-pysubgroup/installed
	$(BIN)/pytest benchmarks --timeout 0 $(ARGS)

protos: .venv-protoc/installed
	PATH="$(CURDIR)/.venv-protoc/bin:$$PATH" python -m grpc_tools.protoc -I protos \
		--python_out=$(GENERATED) --grpc_python_out=$(GENERATED) \
		--mypy_out=quiet:$(GENERATED) --mypy_grpc_out=quiet:$(GENERATED) $(PROTOS)

check-protos:
	npx --yes @bufbuild/buf@1 lint
	git archive $(RELEASED) buf.yaml protos | npx --yes @bufbuild/buf@1 breaking --against '-#format=tar'
	fresh=$$(mktemp -d) && trap 'rm -r $$fresh' EXIT && $(MAKE) protos GENERATED=$$fresh && \
		diff -r -x __init__.py -x __pycache__ $$fresh/cotally/v1 client/cotally/v1

# pip reads dependency groups from version 25.1.
.venv/pyvenv.cfg .venv-protoc/pyvenv.cfg .venv-pysubgroup/pyvenv.cfg:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet "pip>=25.1"

.venv/installed: .venv/pyvenv.cfg pyproject.toml
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/test .venv/bench: .venv/installed
	$(BIN)/pip install --quiet --editable ".[postgres,ray]" --group $(@F)
	touch $@

.venv-protoc/installed .venv-pysubgroup/installed: .venv-%/installed: .venv-%/pyvenv.cfg
	$(@D)/bin/pip install --quiet --group $*
	touch $@
