# minh, with its store on a NATS server. docs/operations.md says what goes in .env and minh.yaml.
name: minh

services:
  minh:
    build: .
    restart: unless-stopped
    init: true
    env_file: .env
    environment:
      MINH_API_TOKEN: ${MINH_API_TOKEN:?set it in .env to the output of openssl rand -hex 24}
      MINH_NATS_URL: nats://minh:${NATS_PASSWORD:?set it in .env to the output of openssl rand -hex 24}@nats:4222
    ports:
      - 127.0.0.1:8080:8080
    volumes:
      - type: bind
        source: ./minh.yaml
        target: /etc/minh/minh.yaml
        read_only: true
        bind: {create_host_path: false}
      - minh:/var/lib/minh
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    pids_limit: 4096
    stop_grace_period: 60s # longer than drain_timeout
    depends_on:
      nats: {condition: service_healthy}

  nats:
    image: nats:2.15-alpine
    restart: unless-stopped
    command: [--config, /etc/nats/minh.conf]
    environment:
      # NATS parses the value, and without the quotes takes one that starts with a digit for a number.
      NATS_PASSWORD: '"${NATS_PASSWORD}"'
    volumes:
      - ./deploy/nats.conf:/etc/nats/minh.conf:ro
      - nats:/var/lib/nats
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"]
      interval: 5s
      start_period: 30s

  prometheus:
    profiles: [prometheus]
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports:
      - 127.0.0.1:9090:9090
    volumes:
      - ./deploy/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./deploy/alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus:/prometheus
    secrets: [minh_api_token]

  forgejo:
    profiles: [forgejo]
    # Set FORGEJO_IMAGE to the image that Forgejo's installation guide names.
    image: ${FORGEJO_IMAGE:-forgejo}
    restart: unless-stopped
    environment:
      FORGEJO__server__ROOT_URL: http://localhost:3000/
      # By default Forgejo delivers no webhook to a private address.
      FORGEJO__webhook__ALLOWED_HOST_LIST: minh
      # Agents can reach this server.
      FORGEJO__service__DISABLE_REGISTRATION: "true"
    ports:
      - 127.0.0.1:3000:3000
    volumes:
      - forgejo:/data

secrets:
  minh_api_token:
    environment: MINH_API_TOKEN

volumes:
  minh:
  nats:
  prometheus:
  forgejo:
