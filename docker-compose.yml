name: hexhail

x-hexhail: &hexhail
  build: .
  environment: &environment
    HEXHAIL_BOOTSTRAP: kafka:19092
    HEXHAIL_HOST: 0.0.0.0
    HEXHAIL_METRICS_PORT: "9400"

x-stage: &stage
  <<: *hexhail
  restart: unless-stopped
  depends_on:
    topics:
      condition: service_completed_successfully
  # Replicas may share it: each process locks a folder of its own.
  volumes: ["state:/state"]
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9400/readyz', timeout=2)"]
    interval: 5s
    timeout: 4s
    retries: 6
    start_period: 60s

services:
  kafka:
    image: apache/kafka:4.1.2
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,INSIDE://:19092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INSIDE://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
      KAFKA_TRANSACTION_ABORT_TIMED_OUT_TRANSACTION_CLEANUP_INTERVAL_MS: "500"
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:19092"]
      interval: 10s
      timeout: 15s
      retries: 12

  topics:
    <<: *hexhail
    command: [topics]
    depends_on:
      kafka:
        condition: service_healthy

  gate:
    <<: *stage
    command: [run, gate]

  matcher:
    <<: *stage
    command: [run, matcher]

  dispatcher:
    <<: *stage
    command: [run, dispatcher]

  # It listens beyond the container's loopback, so without a key it says so and stops, at each restart.
  api:
    <<: *stage
    command: [api]
    ports: ["127.0.0.1:8000:8000"]
    environment:
      HEXHAIL_BOOTSTRAP: kafka:19092
      HEXHAIL_HOST: 0.0.0.0
      HEXHAIL_API_KEY: ${HEXHAIL_API_KEY:-}
      HEXHAIL_API_METRICS_PORT: "9400"
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz', timeout=2)"]
      interval: 5s
      timeout: 4s
      retries: 6
      start_period: 60s

  # docs/webhooks.md has the form of HEXHAIL_WEBHOOKS.
  webhooks:
    <<: *stage
    command: [run, webhooks]
    profiles: [webhooks]
    environment:
      <<: *environment
      HEXHAIL_WEBHOOKS: ${HEXHAIL_WEBHOOKS:-}

  prometheus:
    image: prom/prometheus:v3.5.0
    profiles: [monitoring]
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./monitoring/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./monitoring/alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus:/prometheus

  grafana:
    image: grafana/grafana:12.1.0
    profiles: [monitoring]
    restart: unless-stopped
    depends_on: [prometheus]
    ports: ["127.0.0.1:3000:3000"]
    volumes: ["./monitoring/grafana:/etc/grafana/provisioning:ro"]
    environment:
      # Anyone who reaches the port can look, and there is no admin with a default password.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/provisioning/dashboards/hexhail.json

volumes:
  kafka:
  prometheus:
  state:
