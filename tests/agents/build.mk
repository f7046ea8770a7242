# The coding agents for tests/integration/agents. Their install scripts start them, so those run
# later: in the box, as the user whose home gets the agents.

TEST_TOOLS += tests/agents/node_modules/.package-lock.json

tests/agents/node_modules/.package-lock.json: tests/agents/package-lock.json \
		| tests/clients/node_modules/.package-lock.json
	@echo "Fetching the coding agents that the tests run"
	@cd tests/agents && umask 022 && npm ci --ignore-scripts --no-audit --no-fund --prefer-offline \
		--loglevel=error
	@touch $@
