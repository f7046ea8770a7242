# The container images and the golden image. docs/install.md and docs/compose.md describe them.

IMAGES := $(BUILD)/image/containers
GOLDEN := $(BUILD)/image/tower.img

.PHONY: container-images image

# `tower stack` finds its files in ../share/tower from the program, installed or not.
programs: $(BUILD)/share/tower
sanitized: $(BUILD)/sanitized/share/tower
%/share/tower:
	@mkdir -p $(@D) && ln -sfnr image $@

container-images: programs
	@image/containers/build.sh $(IMAGES) $(BUILD)/bin

$(BUILD)/image/base.done: image/golden/base.sh image/golden/packages.txt image/debian.sh
	@scripts/install-packages.sh image
	@image/golden/base.sh $(basename $@)
	@touch $@

image:
	@scripts/install-packages.sh image
	@$(MAKE) deb
	@$(MAKE) $(JOBS) container-images $(BUILD)/image/base.done
	@image/golden/build.sh $(BUILD)/image/base $(DEB) $(IMAGES) $(GOLDEN)
