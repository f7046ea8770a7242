# Tests in QEMU. docs/image.md describes them.

.PHONY: vm-kernel integration-vm test-vm test-kernel test-image test-golden test-move both-releases vm-parts

vm-kernel: $(BUILD)/vm/kernel/vmlinuz
$(BUILD)/vm/kernel/vmlinuz: tests/vm/kernel/build.sh tests/vm/kernel/init
	@scripts/install-packages.sh vm
	@tests/vm/kernel/build.sh $(@D)

TEST_TOOLS += $(BUILD)/vm/load-bpf
$(BUILD)/vm/load-bpf: $(addprefix $(BUILD)/release/,tests/vm/load_bpf.o agent/bpf/load.o libcommon.a)
	@mkdir -p $(@D)
	@$(CC) $(TOWER_LDFLAGS) $^ $(LIBRARY_FLAGS) -o $@

# The host's own build stands for Debian 12, if that is what it runs.
both-releases: on-trixie $(if $(shell grep -s =bookworm /etc/os-release),programs,on-bookworm)
	@test -e $(BUILD)/bookworm || ln -s . $(BUILD)/bookworm

# As `integration`, on Debian 12's kernel.
integration-vm: programs $(TEST_TOOLS) vm-kernel
	@tests/vm/kernel/run.sh scripts/box.sh $(PYTHON) -B -m pytest $(TESTS)

KERNEL_TESTS := tests/integration/agent/test_matrix.py tests/vm/run_limits.py tests/vm/both_compilers.py \
	tests/integration/capture/test_capture.py \
	tests/integration/guard/test_git_runs_nothing.py::test_after_a_run_on_an_overlay \
	tests/integration/guard/test_secrets.py::test_one_that_the_user_makes_on_an_overlay_is_hidden \
	tests/integration/guard/test_daily_git.py::test_settings_that_commands_make_hold_outside \
	tests/integration/guard/test_daily_git.py::test_the_user_works_on_during_a_run \
	tests/integration/guard/test_daily_git.py::test_what_is_disarmed_works_inside_and_is_kept_named_and_logged
VM_TESTS ?= tests/vm

test-vm:
	@scripts/install-packages.sh build demo test vm image package
	@$(MAKE) $(JOBS) programs $(TEST_TOOLS) vm-kernel both-releases
	@$(MAKE) $(JOBS) test-kernel test-golden

test-kernel:
	@$(MAKE) integration-vm TESTS='$(KERNEL_TESTS)'

# The image as an owner would build it, with a way in for the tests and settings for emulation.
TEST_IMAGE := GOLDEN=$(BUILD)/vm/image SIGNING_KEY=$(BUILD)/vm/owner FILES=tests/vm/guest \
	SSH_KEYS=$(BUILD)/vm/login.pub PACKAGES='python3-cryptography python3-pytest python3-yaml' \
	KERNEL_ARGS='mitigations=off cryptomgr.notests init_on_alloc=0 systemd.default_timeout_start_sec=900'

$(BUILD)/vm/login.pub:
	@mkdir -p $(@D) && ssh-keygen -qt ed25519 -N '' -C test -f $(basename $@)

test-image: $(BUILD)/vm/login.pub
	@$(MAKE) image $(TEST_IMAGE)

# What is slow to make and is kept. It shares no folder with `make test`.
vm-parts: vm-kernel both-releases
	@$(MAKE) golden-base $(TEST_IMAGE)

test-golden: test-image
	@$(TEST_IMAGE) scripts/box.sh $(PYTHON) -B -m pytest $(VM_TESTS)

# Outside CI, since it builds the last release's image too. That takes a Debian 12 host.
RELEASE := 886dc7a
$(BUILD)/vm/$(RELEASE)/build/image/tower.img:
	@mkdir -p $(BUILD)/vm/$(RELEASE)
	@git archive $(RELEASE) | tar -xC $(BUILD)/vm/$(RELEASE)
	@$(MAKE) -C $(BUILD)/vm/$(RELEASE) image

test-move: $(BUILD)/vm/$(RELEASE)/build/image/tower.img
	@$(MAKE) test-golden VM_TESTS=tests/vm/move.py
