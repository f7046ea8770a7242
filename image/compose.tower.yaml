# Tower as containers, with the agent under gVisor. compose.yaml is the same under runc.
# `tower stack up` sets the variables from tower.yaml and starts it. See docs/compose.md.
#
#              outside                     127.0.0.1:8472
#                 ^                              |
#   frontnet  ----+------------------------------+----
#           egress-gateway -- socket -- vaultd  panel
#   agentnet  -+--+  |                           |
#   datanet    |   --+-------+----------+--------+----
#        agent-runtime    governor   postgres
#
# An internal network alone still lets a container reach its siblings and the host. So every
# container here starts through one of Tower's wrappers around the runtime:
#
#   tower-service   has the host's agent close all three bridges to anything but the flows above,
#                   and mounts a short-lived copy of each file under /run/keys
#   tower-runsc     closes the bridges too, pins the container's cgroup and veth before its first
#                   instruction, and gives it a runtime token of its own as a file
#
# If a wall cannot be raised, the container does not start.

x-service: &service
  image: tower/services
  runtime: tower-service
  restart: unless-stopped
  labels: {tower.role: service}
  read_only: true
  security_opt: ["no-new-privileges:true"]
  # Each starts as root, opens its sockets and keys, and then becomes its own user for good.
  cap_drop: [ALL]
  cap_add: [CHOWN, DAC_OVERRIDE, FOWNER, SETGID, SETPCAP, SETUID]
  logging: &logging {driver: json-file, options: {max-size: 10m, max-file: "3"}}

x-configuration: &configuration
  {type: bind, source: "${TOWER_CONFIG_RUN:?}", target: /run/tower/config, read_only: true}

services:
  agent-runtime:
    image: ${TOWER_RUNTIME_IMAGE:?}
    # gVisor has its own TCP stack, whose packets meet no cgroup hook: the veth's pin stops them.
    runtime: tower-runsc
    cgroup_parent: tower-runtime.slice
    restart: unless-stopped
    security_opt: ["no-new-privileges:true"]
    cap_drop: [ALL]
    logging: *logging
    environment:
      TOWER_GATEWAY: http://${TOWER_AGENTNET:?}.2:8470
      NAIVE_RUNTIME_TOKEN_FILE: /run/keys/runtime-token
    volumes: ["work:/work", "home:/home/agent"]
    networks: [agentnet]
    extra_hosts: ["gateway:${TOWER_AGENTNET:?}.2"]
    # Nothing answers there. Left unset, some engines forward queries from the host's side.
    dns: ["${TOWER_AGENTNET:?}.53"]

  egress-gateway:
    <<: *service
    command: >-
      tower-gateway --listen ${TOWER_AGENTNET:?}.2:8470 --capture
      --governor ${TOWER_DATANET:?}.4:8473 --governor-key-file /run/keys/gateway
    # It answers the runtimes' lookups, and their routes lead here. It is no router.
    sysctls: {net.ipv4.ip_unprivileged_port_start: 53, net.ipv4.ip_forward: 0}
    stop_grace_period: 70s # Running calls may finish, for gateway.stop_timeout at most.
    volumes:
      - *configuration
      - {type: bind, source: "${TOWER_GATEWAY_STATE:?}", target: /var/lib/tower/gateway}
      - {type: bind, source: "${TOWER_GATEWAY_RUN:?}", target: /run/tower/gateway}
      - {type: bind, source: "${TOWER_VAULTD_RUN:?}", target: /run/vault, read_only: true}
      - {type: bind, source: "${TOWER_GATEWAY_KEY:?}", target: /run/keys/gateway, read_only: true}
    depends_on: [governor, vaultd] # So that it is stopped first.
    networks:
      frontnet: {ipv4_address: "${TOWER_FRONTNET:?}.2"}
      agentnet: {ipv4_address: "${TOWER_AGENTNET:?}.2"}
      datanet: {ipv4_address: "${TOWER_DATANET:?}.2"}

  panel:
    <<: *service
    command: >-
      tower-panel --listen ${TOWER_FRONTNET:?}.3:8472 --key-file /run/keys/sign-in
      --governor ${TOWER_DATANET:?}.4:8473 --governor-key-file /run/keys/panel
    tmpfs: [/run/tower, /var/lib/tower]
    volumes:
      - {type: bind, source: "${TOWER_PANEL_KEY:?}", target: /run/keys/panel, read_only: true}
      - {type: bind, source: "${TOWER_SIGN_IN_KEY:?}", target: /run/keys/sign-in, read_only: true}
    ports: ["127.0.0.1:${TOWER_PANEL_PORT:?}:8472"]
    networks:
      frontnet: {ipv4_address: "${TOWER_FRONTNET:?}.3"}
      datanet: {ipv4_address: "${TOWER_DATANET:?}.3"}
    dns: ["${TOWER_DATANET:?}.53"]

  governor:
    <<: *service
    hostname: ${TOWER_HOSTNAME:?} # It names the host in the audit log.
    command: >-
      tower-governor --listen ${TOWER_DATANET:?}.4:8473
      --gateway-key-file /run/keys/gateway --panel-key-file /run/keys/panel
      --store postgresql://tower@${TOWER_DATANET:?}.5/tower --store-password-file /run/keys/store
    volumes:
      - *configuration
      - {type: bind, source: "${TOWER_GOVERNOR_RUN:?}", target: /run/tower/governor}
      - {type: bind, source: "${TOWER_GOVERNOR_STATE:?}", target: /var/lib/tower/governor}
      - {type: bind, source: "${TOWER_GATEWAY_KEY:?}", target: /run/keys/gateway, read_only: true}
      - {type: bind, source: "${TOWER_PANEL_KEY:?}", target: /run/keys/panel, read_only: true}
      - {type: bind, source: "${TOWER_STORE_KEY:?}", target: /run/keys/store, read_only: true}
    depends_on: [postgres]
    networks:
      datanet: {ipv4_address: "${TOWER_DATANET:?}.4"}
    dns: ["${TOWER_DATANET:?}.53"]

  postgres:
    <<: *service
    image: tower/postgres
    command: start-postgres
    stop_signal: SIGINT # SIGTERM would wait for the governor to hang up.
    tmpfs: [/tmp]
    volumes:
      - {type: bind, source: "${TOWER_POSTGRES_STATE:?}", target: /var/lib/postgresql}
      - {type: bind, source: "${TOWER_STORE_KEY:?}", target: /run/keys/store, read_only: true}
    networks:
      datanet: {ipv4_address: "${TOWER_DATANET:?}.5"}
    dns: ["${TOWER_DATANET:?}.53"]

  # It has either the TPM or a development root key. The other of the two is /dev/null.
  vaultd:
    <<: *service
    command: vaultd ${TOWER_VAULTD_FLAGS:?}
    network_mode: none
    ulimits: {memlock: 8388608}
    devices: ["${TOWER_TPM:?}:/dev/tpmrm0"]
    volumes:
      - *configuration
      - {type: bind, source: "${TOWER_VAULTD_RUN:?}", target: /run/vault}
      - {type: bind, source: "${TOWER_VAULTD_STATE:?}", target: /var/lib/tower/vault}
      # For the public key that checks the governor's tickets.
      - {type: bind, source: "${TOWER_GOVERNOR_RUN:?}", target: /run/tower/governor,
         read_only: true}
      - {type: bind, source: "${TOWER_ROOT_KEY:?}", target: /run/keys/root, read_only: true}
      - {type: bind, source: "${TOWER_PCR_SIGNATURES:?}",
         target: /run/systemd/tpm2-pcr-signature.json, read_only: true}

# The bridge rules admit services by address. Docker hands out only the upper half of each
# network, so that no other container is ever given the address of a service that is down.
networks:
  frontnet:
    driver_opts: {com.docker.network.bridge.name: tower-front}
    ipam:
      config:
        - subnet: ${TOWER_FRONTNET:?}.0/24
          ip_range: ${TOWER_FRONTNET:?}.128/25
          gateway: ${TOWER_FRONTNET:?}.1
  agentnet:
    internal: true
    driver_opts: {com.docker.network.bridge.name: tower-agent}
    ipam:
      config:
        - subnet: ${TOWER_AGENTNET:?}.0/24
          ip_range: ${TOWER_AGENTNET:?}.128/25
          gateway: ${TOWER_AGENTNET:?}.1
  datanet:
    internal: true
    driver_opts: {com.docker.network.bridge.name: tower-data}
    ipam:
      config:
        - subnet: ${TOWER_DATANET:?}.0/24
          ip_range: ${TOWER_DATANET:?}.128/25
          gateway: ${TOWER_DATANET:?}.1

volumes:
  work:
  home:
