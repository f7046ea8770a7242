# Installing. docs/install.md describes these targets.

PREFIX ?= /usr/local
DEB = $(BUILD)/tower_$(VERSION)_$(shell dpkg --print-architecture).deb

.PHONY: install deb

install: all
	@scripts/install-packages.sh package
	@packaging/install.sh $(BUILD)/bin "$(PREFIX)" "$(DESTDIR)"

deb: all
	@scripts/install-packages.sh package
	@packaging/deb.sh $(BUILD)/bin $(VERSION) $(DEB)
