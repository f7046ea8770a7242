# Each bpf/NAME.bpf.c becomes a skeleton header, which carries the object into the agent.

BPFTOOL ?= $(firstword $(wildcard /usr/sbin/bpftool) bpftool)
BPF_CFLAGS = -target bpf -mcpu=v3 -O2 -g -Wall -Wextra $(WERROR) -Wno-missing-field-initializers -I. \
	-fdebug-prefix-map=$(CURDIR)=. -idirafter /usr/include/$(shell uname -m)-linux-gnu

GENERATED += $(patsubst bpf/%.bpf.c,$(BUILD)/generated/%.skel.h,$(wildcard bpf/*.bpf.c))

# Linking drops DWARF and keeps BTF, which gives `bpftool map dump` its field names.
$(BUILD)/generated/%.skel.h: bpf/%.bpf.c $(wildcard bpf/*.h) common/wire/capture.h
	@mkdir -p $(@D)
	@echo "  CC    $<"
	@$(CLANG) $(BPF_CFLAGS) -c $< -o $(@D)/$*.unlinked.o
	@$(BPFTOOL) gen object $(@D)/$*.bpf.o $(@D)/$*.unlinked.o
	@$(BPFTOOL) gen skeleton $(@D)/$*.bpf.o name $*_bpf >$@
