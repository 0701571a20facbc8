# The whole stack on one machine, loaded with the bundled captures. docs/install.md explains it.
# It is for trying things out: only ClickHouse has a password, so every port is on loopback.
name: taint-observer

# Docker keeps all that a container prints, unless it is told otherwise.
x-service: &service
  restart: unless-stopped
  logging: {driver: local, options: {max-size: 10m, max-file: "3"}}

x-observer: &observer
  build: .
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-health: &health
  interval: 5s
  timeout: 20s
  retries: 12
  start_period: 2m

x-kafka-image: &kafka-image apache/kafka:4.1.1

services:
  observer:
    <<: [*observer, *service]
    command:
      - serve
      - --listen=:9740
      - --allow-anonymous
      - --external-url=http://localhost:9740
      - --data=/var/lib/observer
      - --clickhouse=clickhouse://observer@clickhouse:9000/taint_observer
      - --kafka-brokers=kafka:19092
      - --kafka-topic=audit
    environment:
      OBSERVER_CLICKHOUSE_PASSWORD: &clickhouse-password ${CLICKHOUSE_PASSWORD:-observer}
    volumes: ["observer:/var/lib/observer"]
    ports: ["127.0.0.1:9740:9740"]
    healthcheck:
      <<: *health
      # The image has no shell or HTTP client, so the observer asks itself.
      test: [CMD, observer, writers, "--server=http://127.0.0.1:9740"]
    depends_on:
      clickhouse: {condition: service_healthy}
      topic: {condition: service_completed_successfully}
    stop_grace_period: 1m

  # Loads each capture as its own cluster, shifted to the present. A second run loads nothing.
  captures:
    <<: *observer
    command: [demo, "--server=http://observer:9740", /captures]
    volumes: ["./testdata/audit-logs:/captures:ro"]
    depends_on:
      observer: {condition: service_healthy}

  clickhouse:
    <<: *service
    image: clickhouse/clickhouse-server:26.7.5.10
    environment:
      CLICKHOUSE_USER: observer
      CLICKHOUSE_PASSWORD: *clickhouse-password
      CLICKHOUSE_GRAFANA_PASSWORD: &grafana-password ${CLICKHOUSE_GRAFANA_PASSWORD:-grafana}
    volumes:
      - clickhouse:/var/lib/clickhouse
      - ./deploy/compose/clickhouse-logs.xml:/etc/clickhouse-server/config.d/logs.xml:ro
      - ./dashboards/clickhouse/grafana-user.xml:/etc/clickhouse-server/users.d/grafana-user.xml:ro
    ports: ["127.0.0.1:8123:8123"]
    ulimits:
      nofile: 262144
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8123/ping"]

  kafka:
    <<: *service
    image: *kafka-image
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://:19093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:19093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: ["kafka:/var/lib/kafka/data"]
    ports: ["127.0.0.1:9092:9092"]
    healthcheck:
      <<: *health
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, "--bootstrap-server=kafka:19092", --list]
      interval: 15s

  topic:
    image: *kafka-image
    command: [/opt/kafka/bin/kafka-topics.sh, "--bootstrap-server=kafka:19092", --create, --if-not-exists, --topic=audit, --partitions=6]
    depends_on:
      kafka: {condition: service_healthy}

  prometheus:
    <<: *service
    image: prom/prometheus:v3.13.2
    volumes:
      - prometheus:/prometheus
      - ./deploy/compose/prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ./deploy/prometheus/rules.yaml:/etc/prometheus/rules.yaml:ro
    ports: ["127.0.0.1:9090:9090"]
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]

  alertmanager:
    <<: *service
    image: prom/alertmanager:v0.33.1
    volumes:
      - alertmanager:/alertmanager
      - ./deploy/compose/alertmanager.yaml:/etc/alertmanager/alertmanager.yml:ro
    ports: ["127.0.0.1:9093:9093"]
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9093/-/ready"]

  grafana:
    <<: *service
    image: grafana/grafana:12.2.0
    environment:
      GF_PLUGINS_PREINSTALL_SYNC: grafana-clickhouse-datasource@4.20.0
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /var/lib/grafana/dashboards/taint-observer/fleet.json
      CLICKHOUSE_HOST: clickhouse
      CLICKHOUSE_GRAFANA_PASSWORD: *grafana-password
      PROMETHEUS_URL: http://prometheus:9090
    volumes:
      - grafana:/var/lib/grafana
      - ./dashboards:/var/lib/grafana/dashboards/taint-observer:ro
      - ./dashboards/provisioning:/etc/grafana/provisioning:ro
    ports: ["127.0.0.1:3000:3000"]
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]
    depends_on:
      captures: {condition: service_completed_successfully}
      prometheus: {condition: service_healthy}

volumes:
  observer:
  clickhouse:
  kafka:
  prometheus:
  alertmanager:
  grafana:
