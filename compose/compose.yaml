# A cluster on one host, with each service in a container of its own. See docs/guides/deploying.md.
name: berth

services:
  # Generates the secrets on the first run, and writes each service's settings.
  setup:
    extends: {file: parts.yaml, service: confined}
    build: &build
      context: ..
      dockerfile: compose/Dockerfile
      target: berth
      args: [BASE, SEAWEEDFS]
    command: set-up-compose node-1 node-2
    env_file: [{path: berth.env, required: false}]
    restart: "no"
    network_mode: none
    cap_add: [CHOWN, DAC_OVERRIDE, FOWNER]
    volumes: ["./data:/data"]

  postgres:
    extends: {file: parts.yaml, service: server}
    depends_on: &after-setup
      setup: {condition: service_completed_successfully}
    command: run-postgres
    stop_signal: SIGINT
    networks: [database]
    volumes:
      - ./data/settings/postgres:/settings:ro
      - ./data/postgres:/data
    healthcheck: {test: pg_isready --quiet --host /tmp --username berth}

  nats:
    extends: {file: parts.yaml, service: server}
    depends_on: *after-setup
    command: nats-server --config server.conf --store_dir /data --http_port 8222
    working_dir: /settings
    stop_signal: SIGINT
    networks: [bus]
    volumes:
      - ./data/settings/nats:/settings:ro
      - ./data/nats:/data
    healthcheck: {test: "curl -fsS --fail-early http://127.0.0.1:8222/healthz 'http://127.0.0.1:8222/jsz?accounts=true&streams=true'"}

  s3:
    extends: {file: parts.yaml, service: server}
    depends_on: *after-setup
    image: berth-s3:0.1.0
    build: {<<: *build, target: s3}
    command: run-s3
    stop_grace_period: 1m
    networks: [objects]
    volumes:
      - ./data/settings/s3:/settings:ro
      - ./data/s3:/data
    healthcheck: {test: run-s3 --probe}

  scheduler:
    extends: {file: parts.yaml, service: service}
    depends_on: &after-servers
      nats: &healthy {condition: service_healthy}
      postgres: *healthy
    command: berth-scheduler --settings /settings/scheduler.env
    networks: [bus, database]
    volumes: ["./data/settings/scheduler:/settings:ro"]

  api:
    extends: {file: parts.yaml, service: service}
    depends_on: *after-servers
    command: berth-api --settings /settings/api.env --listen 0.0.0.0
    environment: {BERTH_STATE: /settings}
    networks: [bus, database, front]
    ports: ["${BERTH_PUBLISH:-127.0.0.1:7070}:7070"]
    volumes: ["./data/settings/api:/settings:ro"]

  pool:
    extends: {file: parts.yaml, service: service}
    depends_on: {nats: *healthy}
    command: berth-pool --settings /settings/pool.env
    volumes: ["./data/settings/pool:/settings:ro"]

  builder:
    extends: {file: parts.yaml, service: service}
    depends_on: {api: *healthy}
    command: berth-builder --settings /settings/builder.env
    volumes: ["./data/settings/builder:/settings:ro"]

  tap:
    extends: {file: parts.yaml, service: service}
    depends_on: {nats: *healthy}
    command: berth-tap --settings /settings/tap.env --metrics-address 0.0.0.0
    networks: [bus, front]
    volumes: ["./data/settings/tap:/settings:ro"]

  # A node. Its keeper starts last so that it stops first, while the other services are still
  # there to suspend its sandboxes.
  store-1:
    extends: {file: parts.yaml, service: store}
    depends_on: *after-setup
    volumes: ["./data/node-1:/node:rshared"]

  snapshots-1:
    extends: {file: parts.yaml, service: snapshots}
    depends_on: {store-1: *healthy, nats: *healthy, s3: *healthy}
    volumes: &node-1
      - ./data/node-1:/node:rslave
      - ./data/settings/node-1:/settings:ro

  gateway-1:
    extends: {file: parts.yaml, service: gateway}
    depends_on: {store-1: *healthy, nats: *healthy}
    volumes: *node-1

  node-1:
    extends: {file: parts.yaml, service: node}
    depends_on: {snapshots-1: &started {condition: service_started}, gateway-1: *started, scheduler: *healthy}
    volumes: *node-1

  keeper-1:
    extends: {file: parts.yaml, service: keeper}
    depends_on: {node-1: *started}
    volumes: ["./data/node-1:/node:rslave"]

  store-2:
    extends: {file: parts.yaml, service: store}
    profiles: [second-node]
    depends_on: *after-setup
    volumes: ["./data/node-2:/node:rshared"]

  snapshots-2:
    extends: {file: parts.yaml, service: snapshots}
    profiles: [second-node]
    depends_on: {store-2: *healthy, nats: *healthy, s3: *healthy}
    volumes: &node-2
      - ./data/node-2:/node:rslave
      - ./data/settings/node-2:/settings:ro

  gateway-2:
    extends: {file: parts.yaml, service: gateway}
    profiles: [second-node]
    depends_on: {store-2: *healthy, nats: *healthy}
    volumes: *node-2

  node-2:
    extends: {file: parts.yaml, service: node}
    profiles: [second-node]
    depends_on: {snapshots-2: *started, gateway-2: *started, scheduler: *healthy}
    volumes: *node-2

  keeper-2:
    extends: {file: parts.yaml, service: keeper}
    profiles: [second-node]
    depends_on: {node-2: *started}
    volumes: ["./data/node-2:/node:rslave"]

  prometheus:
    profiles: [monitoring]
    image: ${PROMETHEUS_IMAGE:-prom/prometheus:v3.5.0}
    restart: unless-stopped
    networks: [front]
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./monitoring/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../k8s/monitoring/alerts.yaml:/etc/prometheus/alerts.yaml:ro

  grafana:
    profiles: [monitoring]
    image: ${GRAFANA_IMAGE:-grafana/grafana:12.1.0}
    restart: unless-stopped
    # Anyone on this host can view the dashboard. There is no account to log in to.
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
    networks: [front]
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./monitoring/datasource.yaml:/etc/grafana/provisioning/datasources/berth.yaml:ro
      - ./monitoring/dashboards.yaml:/etc/grafana/provisioning/dashboards/berth.yaml:ro
      - ../k8s/monitoring/dashboard.json:/etc/grafana/dashboards/berth.json:ro

networks:
  bus: {internal: true}
  database: {internal: true}
  objects: {internal: true}
  front: {}
  outside: {}
