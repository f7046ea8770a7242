# Targets for people: all, demo, test, lint, format, clean. A folder adds its own rules in build.mk.

VERSION := 0.1.0
PYTHON := /usr/bin/python3
CLANG ?= clang
BUILD := build
MAKEFLAGS += --no-builtin-rules --no-print-directory
JOBS := $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

LIBRARIES := libbpf libnftnl libmnl openssl tss2-esys tss2-mu tss2-rc tss2-tctildr sqlite3 libpq \
	jansson yaml-0.1 libcares zlib libzstd libsystemd libseccomp libcap libmicrohttpd fuse3

CFLAGS ?= -O2 -g
# CI and developers set WERROR=-Werror. A newer compiler's warnings do not stop a user's build.
WERROR ?=
TOWER_CPPFLAGS = -I. -isystem $(BUILD)/generated -D_GNU_SOURCE -DTOWER_VERSION='"$(VERSION)"' \
	$(LIBRARY_INCLUDES)
TOWER_CFLAGS := -std=gnu11 -Wall -Wextra $(WERROR) -Wshadow -Wformat=2 -Wvla -Wmissing-prototypes \
	-Wstrict-prototypes -Wno-missing-field-initializers -pthread -fPIE -fstack-protector-strong \
	-fstack-clash-protection -ffunction-sections -fdata-sections
FORTIFY := -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=3
SANITIZERS := -O1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
# With --as-needed, each program depends only on the libraries that it calls.
TOWER_LDFLAGS := -pie -pthread -Wl,-z,relro,-z,now,-z,noexecstack,--as-needed,--gc-sections
LIBRARY_INCLUDES := $(patsubst -I%,-isystem %,$(shell pkg-config --cflags-only-I $(LIBRARIES) 2>/dev/null))
LIBRARY_FLAGS := $(shell pkg-config --libs $(LIBRARIES) 2>/dev/null)

PARTS := $(patsubst %/main.c,%,$(wildcard */main.c))
program = $(if $(filter cli,$1),tower,$(if $(filter vaultd,$1),vaultd,tower-$1))
sources = $(sort $(wildcard $1/*.c $1/*/*.c))
objects = $(patsubst %.c,$(BUILD)/$2/%.o,$(call sources,$1))
PROGRAMS := $(foreach part,$(PARTS),$(call program,$(part)))
UNIT_TESTS := $(patsubst %.c,$(BUILD)/sanitized/%,$(wildcard tests/unit/*/test_*.c))

.PHONY: all programs sanitized demo test unit integration test-sanitized test-threads lint format clean
.DELETE_ON_ERROR:
.SECONDARY:

# Packages come first, in a make of their own, because the flags above are read from them.
all:
	@scripts/install-packages.sh build
	@$(MAKE) $(JOBS) programs

programs: $(PROGRAMS:%=$(BUILD)/bin/%)
sanitized: $(PROGRAMS:%=$(BUILD)/sanitized/bin/%)

# A build.mk may add to these: headers made by the build, and programs that only tests run.
GENERATED :=
TEST_TOOLS :=
include $(wildcard */build.mk tests/*/build.mk)

$(BUILD)/release/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	@echo "  CC    $<"
	@$(CC) $(TOWER_CPPFLAGS) $(CPPFLAGS) $(FORTIFY) $(TOWER_CFLAGS) $(CFLAGS) -MD -MP -c $< -o $@

$(BUILD)/sanitized/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	@echo "  CC    $< (sanitized)"
	@$(CC) $(TOWER_CPPFLAGS) $(TOWER_CFLAGS) $(CFLAGS) $(SANITIZERS) -MD -MP -c $< -o $@

%.a:
	@mkdir -p $(@D) && rm -f $@ && $(AR) rcs $@ $^

define library_rules
$(BUILD)/release/lib$1.a: $(filter-out %/$1/main.o,$(call objects,$1,release))
$(BUILD)/sanitized/lib$1.a: $(filter-out %/$1/main.o,$(call objects,$1,sanitized))
$(filter $(BUILD)/sanitized/tests/unit/$1/%,$(UNIT_TESTS)): %: %.o $(BUILD)/sanitized/lib$1.a \
		$(BUILD)/sanitized/libcommon.a
	@$$(CC) $$(TOWER_LDFLAGS) $$(SANITIZERS) $$(filter %.o,$$^) $$(filter %.a,$$^) -lcmocka \
		$$(LIBRARY_FLAGS) -o $$@
endef

define program_rules
$(BUILD)/bin/$(call program,$1): $(call objects,$1,release) $(BUILD)/release/libcommon.a
	@mkdir -p $$(@D)
	@echo "  LINK  $$@"
	@$$(CC) $$(TOWER_LDFLAGS) $$(CFLAGS) $$(LDFLAGS) $$^ $$(LIBRARY_FLAGS) -o $$@
$(BUILD)/sanitized/bin/$(call program,$1): $(call objects,$1,sanitized) $(BUILD)/sanitized/libcommon.a
	@mkdir -p $$(@D)
	@$$(CC) $$(TOWER_LDFLAGS) $$(SANITIZERS) $$^ $$(LIBRARY_FLAGS) -o $$@
endef

$(foreach part,common $(sort $(PARTS) $(filter-out common,$(notdir $(patsubst %/,%,$(dir $(UNIT_TESTS)))))),$(eval $(call library_rules,$(part))))
$(foreach part,$(PARTS),$(eval $(call program_rules,$(part))))

demo:
	@scripts/install-packages.sh build demo
	@$(MAKE) $(JOBS) programs
	@scripts/box.sh scripts/demo.sh

test:
	@scripts/install-packages.sh build demo test stack package
	@$(MAKE) $(JOBS) programs sanitized $(UNIT_TESTS) $(TEST_TOOLS) container-images $(DOCKER)/done
	@$(MAKE) unit
	@$(MAKE) $(JOBS) --output-sync=target integration test-sanitized test-stack

# ONLY=gateway/test_head picks unit tests by a part of their path.
CHOSEN_UNIT_TESTS = $(if $(ONLY),$(foreach t,$(UNIT_TESTS),$(if $(findstring $(ONLY),$t),$t)),$(UNIT_TESTS))
unit: $(CHOSEN_UNIT_TESTS)
	@scripts/box.sh sh -ec 'for test; do echo "$$test"; "$$test"; done' sh $^

# TESTS takes pytest's arguments: TESTS='tests/integration/test_topology.py -x'.
TESTS ?= tests/integration
PYTEST := scripts/box.sh $(PYTHON) -B -m pytest
integration: programs $(TEST_TOOLS)
	@$(PYTEST) $(TESTS)

# The tests of the gateway and the governor again, on programs that check themselves.
REQUEST_PATH_TESTS := $(addprefix tests/integration/,gateway capture policy audit models survival) -m 'not slow'
test-sanitized: sanitized $(TEST_TOOLS)
	@TOWER_BIN=$(BUILD)/sanitized/bin $(PYTEST) $(REQUEST_PATH_TESTS)

# Only these two: TSan's own thread would keep a sandbox from entering a user namespace.
THREADED := $(addprefix $(BUILD)/threads/sanitized/bin/,tower-gateway tower-governor)
test-threads: programs $(TEST_TOOLS)
	@$(MAKE) $(JOBS) BUILD=$(BUILD)/threads SANITIZERS='-O1 -fsanitize=thread' $(THREADED)
	@install -D -t $(BUILD)/threads/bin $(BUILD)/bin/* && install $(THREADED) $(BUILD)/threads/bin
	@TSAN_OPTIONS=suppressions=$(CURDIR)/tests/faults/tsan.supp TOWER_BIN=$(BUILD)/threads/bin \
		$(PYTEST) $(REQUEST_PATH_TESTS) -k 'not every_thread_is_unprivileged'

lint:
	@scripts/install-packages.sh build lint
	@$(MAKE) $(JOBS) lint-files

.PHONY: lint-files
lint-files: $(GENERATED)
	@TIDY_FLAGS="$(subst ",\",$(subst ',,$(TOWER_CPPFLAGS))) -std=gnu11" scripts/lint.sh $(FILES)

format:
	@scripts/lint.sh --format $(FILES)

clean:
	rm -rf $(BUILD)

-include $(shell find $(BUILD)/release $(BUILD)/sanitized -name '*.d' 2>/dev/null)
