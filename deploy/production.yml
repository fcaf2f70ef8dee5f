# PostgreSQL, an object store and HTTPS, laid over docker-compose.yml. See docs/deployment.md.
x-settings: &settings
  WILD_DATABASE: postgresql://wildgrid:${POSTGRES_PASSWORD:?set it in .env}@postgres/wildgrid
  WILD_STORAGE: s3://wildgrid
  WILD_S3_ENDPOINT: http://store:8333
  WILD_S3_PUBLIC_ENDPOINT: https://${WILD_DOMAIN:?set it in .env}
  WILD_S3_ACCESS_KEY: ${WILD_S3_ACCESS_KEY:?set it in .env}
  WILD_S3_SECRET_KEY: ${WILD_S3_SECRET_KEY:?set it in .env}

services:
  coordinator:
    environment:
      <<: *settings
      WILD_JSON_LOGS: "true"
      # Its port is not published, so only these containers reach it, and the proxy replaces a client's own header.
      FORWARDED_ALLOW_IPS: "*"
    ports: !reset []
    networks: [default, storage]
    depends_on:
      postgres: {condition: service_healthy}
      store: {condition: service_healthy}

  invitation:
    environment: *settings
    networks: [storage]

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: wildgrid
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    networks: [storage]
    shm_size: 256m
    restart: unless-stopped
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, wildgrid]
      interval: 5s
      start_period: 60s

  store:
    image: chrislusf/seaweedfs:4.18
    # Only its S3 port asks for keys, so the others stay on the container's loopback.
    command:
      - server
      - -s3
      - -dir=/data
      - -ip=127.0.0.1
      - -ip.bind=127.0.0.1
      - -s3.ip.bind=0.0.0.0
      - -s3.port=8333
      - -s3.port.iceberg=0
      - -master.peers=none
      - -master.telemetry=false
      - -master.volumePreallocate=false
      - -master.volumeSizeLimitMB=1024
      - -volume.max=0
    environment:
      AWS_ACCESS_KEY_ID: ${WILD_S3_ACCESS_KEY:?set it in .env}
      AWS_SECRET_ACCESS_KEY: ${WILD_S3_SECRET_KEY:?set it in .env}
    volumes: ["store:/data"]
    networks: [storage]
    restart: unless-stopped
    stop_grace_period: 30s
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/status"]
      interval: 5s
      start_period: 60s

  proxy:
    image: caddy:2
    environment:
      WILD_DOMAIN: ${WILD_DOMAIN:?set it in .env}
    ports: ["80:80", "443:443"]
    volumes: ["./deploy/Caddyfile:/etc/caddy/Caddyfile:ro", "certificates:/data"]
    networks: [default, storage]
    restart: unless-stopped
    depends_on:
      coordinator: {condition: service_healthy}
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:2019/config/"]
      interval: 30s

networks:
  storage:
    internal: true

volumes:
  postgres:
  store:
  certificates:
