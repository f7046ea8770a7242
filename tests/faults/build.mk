# What tests use to kill a program at a chosen write, and to move its clock.
TEST_TOOLS += $(BUILD)/faults/kill-at-write $(BUILD)/faults/shifted-clock.so

$(BUILD)/faults/kill-at-write: $(BUILD)/release/tests/faults/kill_at_write.o
	@mkdir -p $(@D)
	@$(CC) $(TOWER_LDFLAGS) $^ -o $@

$(BUILD)/faults/shifted-clock.so: tests/faults/shifted_clock.c
	@mkdir -p $(@D)
	@$(CC) -D_GNU_SOURCE $(filter-out -fPIE,$(TOWER_CFLAGS)) $(CFLAGS) -fPIC -shared $< -o $@
