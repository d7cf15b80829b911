# What the containers of compose.yaml are made from, with every right that any of them has.
services:
  confined:
    image: berth:0.1.0
    pull_policy: never
    restart: unless-stopped
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: [no-new-privileges]
    logging: {driver: local}

  server:
    extends: confined
    user: "60704:60704"
    healthcheck: &patient {interval: 5s, timeout: 20s, start_period: 5m}

  service:
    extends: confined
    user: "60703:60703"
    env_file: &settings [{path: berth.env, required: false}]
    environment: {BERTH_HEALTH_ADDRESS: "0.0.0.0:7079"}
    networks: [bus]
    healthcheck: {<<: *patient, test: "curl -fsS http://127.0.0.1:7079/readyz"}

  node:
    extends: service
    user: "60701:60701"
    environment: &state {BERTH_STATE: /node/state}
    command: berth-node --settings /settings/node.env
    volumes: [&cache "./data/cache:/var/cache/berth"]

  snapshots:
    extends: service
    user: "60701:60701"
    environment: *state
    command: berth-snapshots --settings /settings/snapshots.env
    networks: [objects, outside]
    volumes: [*cache]

  gateway:
    extends: service
    user: "60702:60702"
    environment: *state
    command: berth-gateway --settings /settings/gateway.env
    networks: [outside]

  # Mounts the store, and makes the built-in templates from Debian's packages.
  store:
    image: berth:0.1.0
    pull_policy: never
    restart: unless-stopped
    logging: {driver: local}
    environment: *state
    command: run-store
    env_file: *settings
    networks: [outside]
    cap_drop: [ALL]
    cap_add:
      - SYS_ADMIN # mounts
      # The rest are for installing packages into a template.
      - CHOWN
      - DAC_OVERRIDE
      - FOWNER
      - FSETID
      - KILL
      - MKNOD
      - SETFCAP
      - SETGID
      - SETUID
      - SYS_CHROOT
    security_opt: ["apparmor=unconfined"]
    # The loop devices, which appear in the host's /dev as they are needed, and their control.
    device_cgroup_rules: ["b 7:* rwm", "c 10:237 rwm"]
    volumes: [*cache, "/dev:/dev"]
    healthcheck: {<<: *patient, start_period: 30m, test: test -p /node/state/run/maker/wishes}

  keeper:
    extends: confined
    environment: *state
    command: berth-keeper
    env_file: *settings
    network_mode: none
    stop_grace_period: 6m
    cap_add:
      - SYS_ADMIN # a jail's namespaces and mounts
      - NET_ADMIN # its tap and routes
      - NET_BIND_SERVICE # the gateway's sockets there
      - NET_RAW
      - MKNOD # its /dev
      - SYS_CHROOT # for Firecracker's jailer
      - CHOWN # handing a VM's files to its VMM
      - DAC_OVERRIDE
      - FOWNER
      - SETGID # becoming that VMM's user
      - SETUID
      - KILL # pausing and ending it
      - SYS_PTRACE # reading what memory it uses
    # Docker forbids pivot_root, mounts, and the sysctls of a VM's network namespace.
    security_opt: ["seccomp=unconfined", "apparmor=unconfined", "systempaths=unconfined"]
    # /dev/net/tun, and /dev/kvm if the host has it.
    device_cgroup_rules: ["c 10:200 rwm", "c 10:232 rwm"]
    cgroup: host
    volumes: [*cache, "/dev:/dev", "/sys/fs/cgroup:/sys/fs/cgroup"]
    healthcheck: {<<: *patient, test: berth-keeper --probe}
