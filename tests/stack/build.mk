# The compose stack under runc. The tests of the golden image run some of these under gVisor.

DOCKER := $(BUILD)/docker

.PHONY: test-stack

$(DOCKER)/done:
	@rm -rf $(@D) && mkdir -p $(@D)
	@cd $(@D) && apt-get download -qq -o APT::Sandbox::User=root docker.io containerd runc tini \
		$$(apt-cache pkgnames docker-cli | grep -x docker-cli)
	@for package in $(@D)/*.deb; do dpkg-deb -x $$package $(@D) && rm $$package || exit; done
	@touch $@

STACK_TESTS ?= tests/stack
test-stack:
	@scripts/install-packages.sh build demo test stack
	@$(MAKE) $(JOBS) container-images $(DOCKER)/done $(TEST_TOOLS)
	@scripts/box.sh $(PYTHON) -B -m pytest $(STACK_TESTS)
