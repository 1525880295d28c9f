# docker compose up --build                    Kafka, foretree, the monitor, Prometheus and Grafana
# docker compose --profile demo up --build     the same, with invented visitors
# docker compose --profile split up --build    and a second service, split over three processes
#
# Every port is published on loopback only. Routes that need the admin token stay closed until
# you set FORETREE_TOKEN. See docs/monitoring.md.
name: foretree

x-environment: &environment
  FORETREE_BROKERS: kafka:19092
  FORETREE_LOG_FORMAT: json

x-serve-environment: &serve-environment
  <<: *environment
  FORETREE_STATE: /var/lib/foretree
  FORETREE_ADMIN: 0.0.0.0:9464
  FORETREE_TOKEN: ${FORETREE_TOKEN:-}

x-foretree: &foretree
  build: .
  environment: *environment
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    kafka: { condition: service_healthy }

x-serve: &serve
  <<: *foretree
  stop_grace_period: 1m # for the last snapshot
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9464/readyz')"]
    interval: 5s
    start_period: 10m # a large model takes a while to load

x-split: &split
  <<: *serve
  profiles: [split]
  command: [serve, --split]
  environment:
    <<: *serve-environment
    FORETREE_PREFIX: foretree-split # topics of its own, so that it can run beside `foretree`
    FORETREE_OUTCOMES_SHARE: "0"
  volumes: ["split-state:/var/lib/foretree"]
  networks:
    default: { aliases: [split] }

services:
  kafka:
    image: apache/kafka:4.1.1
    restart: unless-stopped
    # Setting one property discards all of the image's defaults, so this list is complete.
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,INTERNAL://:19092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INTERNAL://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false" # foretree makes them, each with its retention
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka-data:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 15s
      timeout: 15s
      start_period: 1m

  foretree:
    <<: *serve
    command: [serve]
    environment:
      <<: *serve-environment
      FORETREE_OUTCOMES_SHARE: "0.25" # a small site needs a larger sample
      FORETREE_CONTROL_SHARE: ${FORETREE_CONTROL_SHARE:-0}
      FORETREE_HTTP: 0.0.0.0:8080
    ports: ["127.0.0.1:9464:9464", "127.0.0.1:8080:8080"]
    volumes: ["state:/var/lib/foretree"]

  monitor:
    <<: *foretree
    command: [monitor, --listen, "0.0.0.0:9465"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9465/readyz')"]
      interval: 10s
      start_period: 2m

  traffic:
    <<: *foretree
    profiles: [demo]
    command: [demo, --feed]
    restart: on-failure
    depends_on:
      foretree: { condition: service_healthy }

  split-1:
    <<: *split
    ports: ["127.0.0.1:9471:9464"]
  split-2:
    <<: *split
    ports: ["127.0.0.1:9472:9464"]
  split-3:
    <<: *split
    ports: ["127.0.0.1:9473:9464"]

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./config/prometheus:/etc/prometheus:ro", "prometheus-data:/prometheus"]
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:9090/-/ready"]
      interval: 10s

  grafana:
    image: grafana/grafana:12.3.1
    restart: unless-stopped
    # No account exists, so there is no password to guess. Whoever reaches the port may only look.
    environment:
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/foretree.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./config/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./config/grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana-data:/var/lib/grafana
    depends_on:
      prometheus: { condition: service_healthy }
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]
      interval: 10s
      start_period: 1m

volumes:
  kafka-data:
  state:
  split-state:
  prometheus-data:
  grafana-data:
