.PHONY: bench bench-vm soak

include tests/bench/log/build.mk

# BENCH names the parts to run, such as BENCH='requests latency'; the default is all.
bench:
	@scripts/install-packages.sh build demo test bench
	@$(MAKE) $(JOBS) programs $(addprefix $(BUILD)/bench/,churn dial model fill-log)
	@PYTHONPATH=tests/integration scripts/box.sh $(PYTHON) -B tests/bench/bench.py $(BENCH)

# The start of a run, on Debian's kernel.
bench-vm:
	@scripts/install-packages.sh build demo test bench
	@$(MAKE) $(JOBS) programs vm-kernel
	@tests/vm/kernel/run.sh env PYTHONPATH=tests/integration scripts/box.sh \
		$(PYTHON) -B tests/bench/bench.py start

$(addprefix $(BUILD)/bench/,churn dial model): $(BUILD)/bench/%: $(BUILD)/release/tests/bench/%.o \
		$(BUILD)/release/libcommon.a
	@mkdir -p $(@D)
	@$(CC) $(TOWER_LDFLAGS) $^ $(LIBRARY_FLAGS) -o $@

FAULTS ?= 1000
soak:
	@scripts/install-packages.sh build demo test
	@$(MAKE) $(JOBS) programs
	@SOAK_FAULTS=$(FAULTS) $(MAKE) integration TESTS='-s tests/integration/soak'
