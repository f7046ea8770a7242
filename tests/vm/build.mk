# Tests in QEMU. docs/install.md describes them.

.PHONY: vm-kernel integration-vm test-vm test-kernel test-golden

vm-kernel: $(BUILD)/vm/kernel/vmlinuz
$(BUILD)/vm/kernel/vmlinuz: tests/vm/kernel/build.sh tests/vm/kernel/init
	@scripts/install-packages.sh vm
	@tests/vm/kernel/build.sh $(@D)

# As `integration`, on Debian's kernel.
integration-vm: programs $(TEST_TOOLS) vm-kernel
	@tests/vm/kernel/run.sh scripts/box.sh $(PYTHON) -B -m pytest $(TESTS)

KERNEL_TESTS := tests/integration/agent/test_matrix.py
VM_TESTS ?= tests/vm

test-vm:
	@scripts/install-packages.sh build demo test vm image package
	@$(MAKE) $(JOBS) programs $(TEST_TOOLS) vm-kernel
	@$(MAKE) $(JOBS) test-kernel test-golden

test-kernel:
	@$(MAKE) integration-vm TESTS='$(KERNEL_TESTS)'

test-golden: image
	@scripts/box.sh $(PYTHON) -B -m pytest $(VM_TESTS)
