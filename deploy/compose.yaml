# The gateway with two workers, the demo's agents and traffic, Redis, Prometheus and Grafana.
# It is for a look on one machine: ports are published on loopback, and only there is it safe
# that the console and Grafana ask for no password.
name: colonygate

x-colonygate: &colonygate
  build: ..
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-secret: &secret
  DEMO_SECRET: ${DEMO_SECRET:?set it to 32 or more random characters}

services:
  gateway:
    <<: *colonygate
    command: [serve, /etc/colonygate, --workers, "2"]
    environment: *secret
    volumes:
      - ./demo/gateway.yaml:/etc/colonygate/gateway.yaml:ro
      - ./demo/roster.yaml:/etc/colonygate/roster.yaml:ro
      - ../colonygate/demo/policy/subjects.yaml:/etc/colonygate/subjects.yaml:ro
      - ../colonygate/demo/policy/domains:/etc/colonygate/domains:ro
    ports: ["127.0.0.1:9090:9090"]
    networks: [callers, agents, store, monitoring]
    # Longer than limits.drainSeconds.
    stop_grace_period: 30s
    depends_on:
      redis: {condition: service_healthy}
      agents: {condition: service_started}

  # On a network that callers are not on, so that the gateway is the only way in.
  agents:
    <<: *colonygate
    entrypoint: [python, -m, colonygate.demo.agents, --host, agents, --port, "9101"]
    healthcheck: {disable: true}
    networks: [agents]

  traffic:
    <<: *colonygate
    entrypoint:
      [python, -m, colonygate.demo.traffic, "http://gateway:8080", --host, traffic, --port, "9200"]
    environment: *secret
    healthcheck: {disable: true}
    init: true
    networks: [callers]
    depends_on:
      gateway: {condition: service_healthy}

  redis:
    image: redis:7.4-alpine
    # An evicted key would be a forgotten nonce or a lost notification.
    command: [redis-server, --appendonly, "yes", --maxmemory-policy, noeviction]
    volumes: ["redis:/data"]
    networks: [store]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 2s

  prometheus:
    image: prom/prometheus:v2.53.0
    volumes: ["./prometheus:/etc/prometheus:ro"]
    ports: ["127.0.0.1:9091:9090"]
    networks: [monitoring]

  grafana:
    image: grafana/grafana:11.2.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/denials.json
    volumes:
      - ./grafana/datasource.yaml:/etc/grafana/provisioning/datasources/colonygate.yaml:ro
      - ./grafana/provider.yaml:/etc/grafana/provisioning/dashboards/colonygate.yaml:ro
      - ./grafana/denials.json:/etc/grafana/dashboards/denials.json:ro
    ports: ["127.0.0.1:3000:3000"]
    networks: [monitoring]

networks:
  callers:
  monitoring:
  agents: {internal: true}
  store: {internal: true}

volumes:
  redis:
