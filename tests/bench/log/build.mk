.PHONY: bench-log

# ROWS=1000000 makes the log shorter than ten million rows.
bench-log:
	@scripts/install-packages.sh build
	@$(MAKE) $(JOBS) programs $(BUILD)/bench/fill-log
	@scripts/box.sh tests/bench/log/run.sh $(ROWS)

$(BUILD)/bench/fill-log: $(BUILD)/release/tests/bench/log/fill.o $(BUILD)/release/libgovernor.a \
		$(BUILD)/release/libcommon.a
	@mkdir -p $(@D)
	@$(CC) $(TOWER_LDFLAGS) $(CFLAGS) $^ $(LIBRARY_FLAGS) -o $@
