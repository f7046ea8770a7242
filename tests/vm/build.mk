# Tests in QEMU. docs/install.md describes them.

.PHONY: vm-kernel integration-vm test-vm test-kernel test-golden

vm-kernel: $(BUILD)/vm/kernel/vmlinuz
$(BUILD)/vm/kernel/vmlinuz: tests/vm/kernel/build.sh tests/vm/kernel/init
	@scripts/install-packages.sh vm
	@tests/vm/kernel/build.sh $(@D)

# As `integration`, on Debian's kernel.
integration-vm: programs $(TEST_TOOLS) vm-kernel
	@tests/vm/kernel/run.sh scripts/box.sh $(PYTHON) -B -m pytest $(TESTS)

KERNEL_TESTS := tests/integration/agent/test_matrix.py tests/vm/run_limits.py \
	tests/integration/capture/test_capture.py \
	tests/integration/guard/test_git_runs_nothing.py::test_after_a_run_on_an_overlay \
	tests/integration/guard/test_secrets.py::test_one_that_the_user_makes_on_an_overlay_is_hidden \
	tests/integration/guard/test_daily_git.py::test_settings_that_commands_make_hold_outside \
	tests/integration/guard/test_daily_git.py::test_the_user_works_on_during_a_run \
	tests/integration/guard/test_daily_git.py::test_what_is_disarmed_works_inside_and_is_kept_named_and_logged
VM_TESTS ?= tests/vm

test-vm:
	@scripts/install-packages.sh build demo test vm image package
	@$(MAKE) $(JOBS) programs $(TEST_TOOLS) vm-kernel
	@$(MAKE) $(JOBS) test-kernel test-golden

test-kernel:
	@$(MAKE) integration-vm TESTS='$(KERNEL_TESTS)'

test-golden: image
	@scripts/box.sh $(PYTHON) -B -m pytest $(VM_TESTS)
