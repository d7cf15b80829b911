# The definitions that the containers of compose.yaml extend. Every privilege is granted here.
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
      - SYS_ADMIN # to mount file systems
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
    # Allows /dev/loop-control, and the loop devices that appear in the host's /dev on demand.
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
      - SYS_ADMIN # to create a jail's namespaces and mounts
      - NET_ADMIN # to create a jail's tap device and routes
      - NET_BIND_SERVICE # to open the gateway's sockets in a jail
      - NET_RAW
      - MKNOD # to create a jail's /dev
      - SYS_CHROOT # for Firecracker's jailer
      - CHOWN # to give a VM's files to its VMM's user
      - DAC_OVERRIDE
      - FOWNER
      - SETGID # to run a VMM as its own user
      - SETUID
      - KILL # to pause and end a VMM
      - SYS_PTRACE # to read which memory a VMM uses
    # Docker's defaults forbid pivot_root, mounts, and the sysctls of a VM's network namespace.
    security_opt: ["seccomp=unconfined", "apparmor=unconfined", "systempaths=unconfined"]
    # Allows /dev/net/tun, /dev/kvm if the host has it, and the loop device of the store it resizes.
    device_cgroup_rules: ["c 10:200 rwm", "c 10:232 rwm", "b 7:* r"]
    cgroup: host
    volumes: [*cache, "/dev:/dev", "/sys/fs/cgroup:/sys/fs/cgroup"]
    healthcheck: {<<: *patient, test: berth-keeper --probe}
