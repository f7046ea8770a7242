# Tests in QEMU. docs/install.md describes them.

.PHONY: vm-kernel integration-vm

vm-kernel: $(BUILD)/vm/kernel/vmlinuz
$(BUILD)/vm/kernel/vmlinuz: tests/vm/kernel/build.sh tests/vm/kernel/init
	@scripts/install-packages.sh vm
	@tests/vm/kernel/build.sh $(@D)

# As `integration`, on Debian's kernel.
integration-vm: programs $(TEST_TOOLS) vm-kernel
	@tests/vm/kernel/run.sh scripts/box.sh $(PYTHON) -B -m pytest $(TESTS)
