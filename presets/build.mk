# Each preset and each API becomes a row of a table in common/config/preset.c.

GENERATED += $(BUILD)/generated/presets.h $(BUILD)/generated/apis.h

$(BUILD)/generated/presets.h: $(sort $(wildcard presets/*.yaml))
$(BUILD)/generated/apis.h: $(sort $(wildcard presets/apis/*.yaml))
$(BUILD)/generated/presets.h $(BUILD)/generated/apis.h: scripts/embed.sh
	@mkdir -p $(@D) && scripts/embed.sh $(filter %.yaml,$^) >$@
