# The SDKs for tests/integration/clients, fetched before the tests enter their box.

TEST_TOOLS += tests/clients/node_modules/.package-lock.json

# Any Node.js from 18 on will do. Debian's is installed only where there is no npm, since its
# packages conflict with other builds.
tests/clients/node_modules/.package-lock.json: tests/clients/package-lock.json
	@command -v npm >/dev/null || scripts/install-packages.sh node
	@echo "Installing the SDKs that the tests drive"
	@cd tests/clients && umask 022 && npm ci --ignore-scripts --no-audit --no-fund --prefer-offline \
		--loglevel=error
	@touch $@
