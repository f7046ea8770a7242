# `make fuzz` runs each libFuzzer target in turn: make fuzz FUZZ=head FUZZ_SECONDS=60
# An input that broke one is kept in build/fuzz/; `build/fuzz/TARGET FILE` runs it again.

FUZZ ?= head chunks client_hello frame redactor gzip websocket meter editors request bodies screen \
	index route paths sigv4 token_reply packets dns tidy scan
FUZZ_SECONDS ?= 600

PROPERTIES := $(filter-out %/entry.c,$(wildcard tests/fuzz/*.c))
BEYOND_GATEWAY := $(addprefix cli/screen/,filter.c harmless.c modes.c) guard/git/index.c \
	governor/policy/paths.c $(wildcard vaultd/inject/*.c) agent/base/flow.c agent/pin/account.c agent/drops/drop.c
FUZZED := tests/fuzz/entry.c $(PROPERTIES) $(wildcard $(addsuffix /*.c,$(addprefix gateway/,dns http json reading reply))) \
	gateway/request/route.c gateway/upstream/token_reply.c $(BEYOND_GATEWAY) \
	$(addprefix common/,base/glob.c config/place.c net/address.c net/url_path.c) \
	$(addprefix common/wire/,frame.c method_override.c want.c)
LLHTTP := $(addprefix $(BUILD)/llhttp/,llhttp.o api.o http.o)

# Debian 12 ships llhttp as source, so the oracle can be built in strict mode. Debian 13 does not.
$(BUILD)/generated/llhttp.h:
	@rm -rf $(BUILD)/llhttp && mkdir -p $(BUILD)/llhttp $(@D)
	@bash -ec 'source image/debian.sh; cd $(BUILD)/llhttp; \
		release_apt bookworm apt apt-get download node-llhttp; dpkg-deb -x *.deb .; rm -r apt'
	@cp $(BUILD)/llhttp/usr/share/include/llhttp/llhttp.h $@

lint-files $(addsuffix /tests/fuzz/oracle.o,$(BUILD)/sanitized $(BUILD)/fuzz/objects): \
	$(BUILD)/generated/llhttp.h

$(LLHTTP): $(BUILD)/llhttp/%.o: $(BUILD)/generated/llhttp.h
	@$(CC) -O1 -fPIE -w -DLLHTTP_STRICT_MODE=1 -I$(<D) -c $(@D)/usr/share/llhttp/$*.c -o $@

$(BUILD)/sanitized/tests/unit/gateway/test_properties: $(PROPERTIES:%.c=$(BUILD)/sanitized/%.o) $(LLHTTP) \
	$(BEYOND_GATEWAY:%.c=$(BUILD)/sanitized/%.o)

$(BUILD)/fuzz/objects/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	@echo "  CC    $< (fuzz)"
	@$(CLANG) $(TOWER_CPPFLAGS) -std=gnu11 -g $(SANITIZERS) -fsanitize=fuzzer-no-link -MD -MP -c $< -o $@

$(BUILD)/fuzz/fuzzer: $(FUZZED:%.c=$(BUILD)/fuzz/objects/%.o) $(LLHTTP) $(BUILD)/release/libgateway.a \
		$(BUILD)/release/libcommon.a
	@$(CLANG) $(SANITIZERS) -fsanitize=fuzzer -Wl,--as-needed $^ $(LIBRARY_FLAGS) -o $@

.PHONY: fuzz
fuzz:
	@scripts/install-packages.sh build test
	@$(MAKE) $(JOBS) $(BUILD)/fuzz/fuzzer
	@set -e; for name in $(FUZZ); do \
		target=$(BUILD)/fuzz/$$name; \
		echo "Fuzzing $$name for $(FUZZ_SECONDS) seconds; its progress is in $$target.log"; \
		ln -f $(BUILD)/fuzz/fuzzer $$target; \
		mkdir -p $$target.corpus; \
		$$target -max_total_time=$(FUZZ_SECONDS) -max_len=4096 -artifact_prefix=$$target- \
			$$target.corpus 2>$$target.log || { tail -n 60 $$target.log; exit 1; }; \
		tail -n 1 $$target.log; \
	done

-include $(FUZZED:%.c=$(BUILD)/fuzz/objects/%.d)
