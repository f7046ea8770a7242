# The compiler does not report what .incbin reads.
$(BUILD)/release/panel/assets.o $(BUILD)/sanitized/panel/assets.o: $(wildcard panel/web/*)
