.PHONY: bench soak

include tests/bench/log/build.mk

# BENCH names the parts to run, such as BENCH='requests latency'; the default is all.
bench:
	@scripts/install-packages.sh build demo test bench
	@$(MAKE) $(JOBS) programs $(BUILD)/bench/churn $(BUILD)/bench/fill-log
	@PYTHONPATH=tests/integration scripts/box.sh $(PYTHON) -B tests/bench/bench.py $(BENCH)

$(BUILD)/bench/churn: $(BUILD)/release/tests/bench/churn.o
	@mkdir -p $(@D)
	@$(CC) $(TOWER_LDFLAGS) $^ -o $@

FAULTS ?= 1000
soak:
	@scripts/install-packages.sh build demo test
	@$(MAKE) $(JOBS) programs
	@SOAK_FAULTS=$(FAULTS) $(MAKE) integration TESTS='-s tests/integration/soak'
