# Each preset becomes a row of the table in common/config/preset.c.

GENERATED += $(BUILD)/generated/presets.h

$(BUILD)/generated/presets.h: $(sort $(wildcard presets/*.yaml)) scripts/embed.sh
	@mkdir -p $(@D) && scripts/embed.sh $(filter %.yaml,$^) >$@
