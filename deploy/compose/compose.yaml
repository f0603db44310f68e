# One machine. docs/deployment.md has the first set-up.
name: coatcheck

x-hardened: &hardened
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  logging: {driver: local}

x-coatcheck: &coatcheck
  <<: *hardened
  image: coatcheck:0.1.0
  pull_policy: never
  read_only: true
  volumes: ["./coatcheck.toml:/etc/coatcheck/coatcheck.toml:ro"]
  networks: [kafka, redis]
  depends_on:
    topics: {condition: service_completed_successfully}
    redis: {condition: service_healthy}

x-worker: &worker
  <<: *coatcheck
  # shutdown_grace, and time to leave the consumer group. A worker with nothing in hand leaves at once.
  stop_grace_period: 645s
  mem_limit: 800m
  healthcheck:
    test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:9464/healthz')"]
    start_period: 30s

x-kafka-access: &kafka-access
  COATCHECK_CONFIG: /etc/coatcheck/coatcheck.toml
  COATCHECK_KAFKA__PASSWORD_FILE: /run/secrets/kafka-password

x-store-access: &store-access
  <<: *kafka-access
  COATCHECK_REDIS__URL: redis://redis:6379
  COATCHECK_REDIS__PASSWORD_FILE: /run/secrets/redis-password
  COATCHECK_MASTER_KEY_FILE: /run/secrets/master-key

services:
  kafka:
    <<: *hardened
    image: apache/kafka:4.4.0
    command: [bash, /etc/coatcheck/start-kafka]
    volumes:
      - ./start-kafka:/etc/coatcheck/start-kafka:ro
      - ./kafka.properties:/etc/coatcheck/kafka.properties:ro
      - kafka:/var/lib/kafka/data
    secrets:
      [kafka-setup, kafka-mask, kafka-provider, kafka-unmask, kafka-control, kafka-reembed, kafka-admin,
       kafka-operator, kafka-service, kafka-upstream]
    networks: [kafka, published]
    ports: ["127.0.0.1:9092:9092"]
    stop_grace_period: 60s
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "127.0.0.1:9094", --list]
      interval: 60s
      start_period: 120s

  redis:
    <<: *hardened
    image: redis:8
    user: redis
    read_only: true
    command: [sh, /etc/coatcheck/start-redis]
    volumes: ["./start-redis:/etc/coatcheck/start-redis:ro", "redis:/data"]
    secrets: [redis-password]
    networks: [redis]
    stop_grace_period: 60s
    healthcheck:
      test: [CMD-SHELL, 'REDISCLI_AUTH="$$(cat /run/secrets/redis-password)" redis-cli -p 6379 ping | grep -q PONG']
      start_period: 120s

  topics:
    <<: *coatcheck
    command: [topics, apply, --acls]
    restart: "no"
    environment: {<<: *kafka-access, COATCHECK_KAFKA__USERNAME: coatcheck-setup}
    secrets: [{source: kafka-setup, target: kafka-password}]
    networks: [kafka]
    depends_on: {kafka: {condition: service_healthy}}

  mask:
    <<: *worker
    command: [worker, mask]
    environment: {<<: *store-access, COATCHECK_KAFKA__USERNAME: coatcheck-mask}
    secrets: [{source: kafka-mask, target: kafka-password}, redis-password, master-key]

  provider:
    <<: *worker
    command: [worker, provider]
    environment: {<<: *kafka-access, COATCHECK_KAFKA__USERNAME: coatcheck-provider}
    secrets: [{source: kafka-provider, target: kafka-password}, provider-key]
    networks: [kafka, internet]
    depends_on: {topics: {condition: service_completed_successfully}}

  unmask:
    <<: *worker
    command: [worker, unmask]
    environment: {<<: *store-access, COATCHECK_KAFKA__USERNAME: coatcheck-unmask}
    secrets: [{source: kafka-unmask, target: kafka-password}, redis-password, master-key]

  control:
    <<: *worker
    command: [worker, control]
    environment: {<<: *store-access, COATCHECK_KAFKA__USERNAME: coatcheck-control}
    secrets: [{source: kafka-control, target: kafka-password}, redis-password, master-key]

  reembed:
    <<: *worker
    command: [worker, reembed]
    environment: {<<: *store-access, COATCHECK_KAFKA__USERNAME: coatcheck-reembed}
    secrets: [{source: kafka-reembed, target: kafka-password}, redis-password, master-key]

  admin:
    <<: *coatcheck
    command: [admin]
    environment: {<<: *store-access, COATCHECK_KAFKA__USERNAME: coatcheck-admin}
    secrets: [{source: kafka-admin, target: kafka-password}, redis-password, master-key]
    networks: [kafka, redis, published]
    ports: ["127.0.0.1:8470:8470"]

  # docker compose run --rm operator status
  operator:
    <<: *coatcheck
    profiles: [commands]
    command: [status]
    restart: "no"
    logging: {driver: none} # its output may hold values
    environment: {<<: *store-access, COATCHECK_KAFKA__USERNAME: coatcheck-operator}
    secrets: [{source: kafka-operator, target: kafka-password}, redis-password, master-key]

  # docker compose run --rm service send --tenant acme --model MODEL Hello
  service:
    <<: *coatcheck
    profiles: [commands]
    command: [send, --help]
    restart: "no"
    logging: {driver: none}
    environment: {<<: *kafka-access, COATCHECK_KAFKA__USERNAME: coatcheck-service}
    secrets: [{source: kafka-service, target: kafka-password}]
    networks: [kafka]

  prometheus:
    <<: *hardened
    image: prom/prometheus:v3.5.0
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../../dashboards/alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus:/prometheus
    networks: [kafka, published]
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    <<: *hardened
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /run/secrets/grafana-password
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
    secrets: [grafana-password]
    volumes:
      - ./grafana/datasources.yml:/etc/grafana/provisioning/datasources/coatcheck.yml:ro
      - ./grafana/dashboards.yml:/etc/grafana/provisioning/dashboards/coatcheck.yml:ro
      - ../../dashboards/service-health.json:/etc/grafana/dashboards/service-health.json:ro
      - ../../dashboards/privacy.json:/etc/grafana/dashboards/privacy.json:ro
      - grafana:/var/lib/grafana
    networks: [published]
    ports: ["127.0.0.1:3000:3000"]

networks:
  kafka: {internal: true}
  redis: {internal: true}
  # Docker publishes no port from an internal network. Without masquerading, no connection leads out of this one.
  published:
    driver_opts: {com.docker.network.bridge.enable_ip_masquerade: "false"}
  internet: {}

volumes: {kafka: {}, redis: {}, prometheus: {}, grafana: {}}

secrets:
  master-key: {file: secrets/master-key}
  provider-key: {file: secrets/provider-key}
  redis-password: {file: secrets/redis-password}
  grafana-password: {file: secrets/grafana-password}
  kafka-setup: {file: secrets/kafka-setup}
  kafka-mask: {file: secrets/kafka-mask}
  kafka-provider: {file: secrets/kafka-provider}
  kafka-unmask: {file: secrets/kafka-unmask}
  kafka-control: {file: secrets/kafka-control}
  kafka-reembed: {file: secrets/kafka-reembed}
  kafka-admin: {file: secrets/kafka-admin}
  kafka-operator: {file: secrets/kafka-operator}
  kafka-service: {file: secrets/kafka-service}
  kafka-upstream: {file: secrets/kafka-upstream}
