# The container images and the golden image. docs/compose.md and docs/image.md describe them.

IMAGES := $(BUILD)/image/containers
GOLDEN ?= $(BUILD)/image
SIGNING_KEY ?= $(HOME)/.config/tower/signing-key

.PHONY: container-images image golden-base golden-containers on-bookworm on-trixie

# `tower stack` finds its files in ../share/tower from the program, installed or not.
programs: $(BUILD)/share/tower
sanitized: $(BUILD)/sanitized/share/tower
%/share/tower:
	@mkdir -p $(@D) && ln -sfnr image $@

container-images: programs
	@image/containers/build.sh $(IMAGES) $(BUILD)/bin

# The programs and the package as that release of Debian builds them, in build/RELEASE.
on-bookworm on-trixie: on-%:
	@scripts/install-packages.sh image
	@scripts/workshop.sh $* make BUILD=$(BUILD)/$* WERROR=$(WERROR) deb

golden-base:
	@image/golden/base.sh $(GOLDEN)/base

golden-containers: on-trixie
	@KEPT=$(IMAGES)/debian image/containers/build.sh $(GOLDEN)/golden-containers \
		$(BUILD)/trixie/bin trixie

image: export SIGNING_KEY := $(SIGNING_KEY)
image:
	@scripts/install-packages.sh image
	@image/golden/check.sh
	@$(MAKE) $(JOBS) golden-base golden-containers
	@image/golden/build.sh $(GOLDEN)/base $(BUILD)/trixie/$(notdir $(DEB)) \
		$(GOLDEN)/golden-containers $(GOLDEN)
