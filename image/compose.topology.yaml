# Laid over compose.yaml by `tower stack up --topology-only`, for a host that cannot run Tower's
# agent. There are NO kernel walls: only Docker's internal networks confine the runtime.
# docs/PREFLIGHT.md lists what that leaves open.
#
# With no wrapper to stage keys, `tower stack up` does, and removes them once all has started.
# So only it can start a container again.

x-unpinned: &unpinned
  runtime: runc
  restart: "no"
  labels: {tower.walls: topology-only}

services:
  agent-runtime:
    <<: *unpinned
    user: "1000:1000"
    volumes:
      - type: bind
        source: ${TOWER_RUNTIME_TOKEN_KEY:?}
        target: /run/keys/runtime-token
        read_only: true
      - type: bind
        source: ${TOWER_RUNTIME_ENV_KEY:?}
        target: /run/keys/runtime-env
        read_only: true
  egress-gateway: *unpinned
  panel: *unpinned
  governor: *unpinned
  postgres: *unpinned
  vaultd: *unpinned
