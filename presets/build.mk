# Each preset becomes a row of the table in common/config/preset.c.

GENERATED += $(BUILD)/generated/presets.h

$(BUILD)/generated/presets.h: $(sort $(wildcard presets/*.yaml)) presets/build.mk
	@mkdir -p $(@D)
	@for file in $(filter %.yaml,$^); do \
		echo "{\"$$(basename $$file .yaml)\", SLICE("; \
		sed 's/[\\"]/\\&/g; s/.*/"&\\n"/' $$file; \
		echo ")},"; \
	done >$@
