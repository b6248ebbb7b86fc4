PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)
# Container images often set this, and each of the tests' many processes would then compile the program again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: setup run lint quick lab-tests test lab bench soak soak-real soak-simulated sites packages

# Make .venv, which holds ansible-playbook.
setup: .venv/.setup

# Run a benchmark on inventories/localhost: make run ARGS="-e rdmalab_benchmark=latency"
run: .venv/.setup
	$(BIN)/ansible-playbook run_benchmark.yml $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PYTHONPATH=plugins/plugin_utils $(BIN)/lint-imports --no-cache
	$(BIN)/ansible-lint
	PYTHONPATH=plugins/plugin_utils $(BIN)/python -m _rdmalab.deploy.compiler --verbs .venv/engine.so -- -Werror
	PYTHONPATH=plugins/plugin_utils $(BIN)/python -m _rdmalab.deploy.compiler .venv/engine.so -- -Werror

# Every check that needs no guest. The long files go first, so that the workers finish together.
quick: lint
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder tests/integration tests/unit

# The tests on Soft-RoCE, and molecule, on one boot of the guest.
lab-tests: .venv/.dev
	$(BIN)/pytest tests/lab $(ARGS)

# Every check. Both halves often wait for a timer or a daemon, so they run side by side.
test:
	$(MAKE) --jobs 2 packages .venv/.dev
	$(MAKE) --jobs 2 --keep-going quick lab-tests

# Run a benchmark on Soft-RoCE in the guest: make lab ARGS="-e rdmalab_benchmark=incast"
lab: .venv/.setup
	$(BIN)/python -m lab run $(ARGS)

# Measure the product against its peers.
bench: packages .venv/.dev
	PYTHONPATH=tests:plugins/plugin_utils $(BIN)/python -m performance $(ARGS)

# The slow tests of faults and blame. The halves take turns, since real flows stall beside a simulation.
soak:
	$(MAKE) --jobs 1 --keep-going soak-real soak-simulated

soak-real: packages .venv/.dev
	$(BIN)/pytest tests/soak --ignore tests/soak/simulated $(ARGS)

soak-simulated: .venv/.dev
	$(BIN)/pytest --numprocesses auto --dist worksteal tests/soak/simulated $(ARGS)

# The slow tests of unusual sites.
sites: packages .venv/.dev
	$(BIN)/pytest tests/sites $(ARGS)

# Install the Debian packages of tests/packages.txt that are missing. Tests start their own servers, so a policy
# keeps these packages' services from starting now, and they are disabled so that none starts at the next boot.
packages:
	@missing=$$(for package in $$(sort -u tests/packages.txt); do \
		dpkg-query -W -f '$${Status}' $$package 2>/dev/null | grep -q 'ok installed' || echo $$package; done); \
	[ -n "$$missing" ] || exit 0; \
	command -v apt-get >/dev/null || { echo "Without apt-get, install the like of:" $$missing; exit 0; }; \
	[ "$$(id -u)" = 0 ] || sudo=sudo; \
	policy=/usr/sbin/policy-rc.d; \
	[ -e $$policy ] || { trap "$$sudo rm -f $$policy" EXIT; trap 'exit 1' HUP INT TERM; \
		printf '#!/bin/sh\nexit 101\n' | $$sudo install -m 755 /dev/stdin $$policy; }; \
	$$sudo apt-get update -qq && \
	$$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $$missing || exit; \
	units=$$(dpkg-query -L $$missing | sed -n 's|.*/systemd/system/\([^/@]*\.service\)$$|\1|p'); \
	[ -z "$$units" ] || ! command -v systemctl >/dev/null || $$sudo systemctl disable --quiet $$units

.venv/.setup: requirements.txt
	[ -x $(BIN)/pip ] || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements.txt
	@touch $@

.venv/.dev: .venv/.setup requirements-dev.txt
	$(BIN)/pip install --quiet -r requirements.txt -r requirements-dev.txt
	@touch $@
