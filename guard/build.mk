# Each line of guard/lists/NAME.txt becomes a row of a table in guard/base/lists.c.

GUARD_LISTS := $(patsubst guard/lists/%.txt,$(BUILD)/generated/list-%.h,$(wildcard guard/lists/*.txt))
GENERATED += $(GUARD_LISTS)

$(GUARD_LISTS): $(BUILD)/generated/list-%.h: guard/lists/%.txt guard/build.mk
	@mkdir -p $(@D)
	@sed -E '/^(#|$$)/d; s/[\\"]/\\&/g; s,^(([^ ]*/)?([^ ]+)) +([^ ]+) *(.*),{"\1"\, "\3"\, ROW_\U\4\E\, "\5"}\,,' $< >$@
