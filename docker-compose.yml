# A coordinator and two volunteers on one machine. deploy/production.yml adds the rest; see docs/deployment.md.
name: wildgrid

x-wildgrid: &wildgrid
  build: .
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

services:
  coordinator:
    <<: *wildgrid
    command: [wild-server, serve, --host, 0.0.0.0, --port, "8470"]
    ports: ["127.0.0.1:8470:8470"]
    volumes: ["data:/data"]
    stop_grace_period: 30s
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8470/health', timeout=4)"]
      interval: 10s
      timeout: 5s
      start_period: 60s

  # Makes the code with which the volunteers below join, and ends.
  invitation:
    <<: *wildgrid
    command:
      - sh
      - -c
      - test ${WILD_VOLUNTEERS:-2} = 0 || wild-server invite --uses ${WILD_VOLUNTEERS:-2} --days 0.05 --note Compose > /invitation/code
    volumes: ["data:/data", "invitation:/invitation"]
    restart: "no"
    depends_on:
      coordinator: {condition: service_healthy}

  # Each has an account and a data volume of its own.
  volunteer:
    <<: *wildgrid
    command:
      - sh
      - -c
      - test -s /data/account.json || wild-client join -- "$$(cat /invitation/code)" && exec wild-client run
    environment:
      WILD_SERVER: http://coordinator:8470
    volumes: ["invitation:/invitation:ro"]
    deploy:
      replicas: ${WILD_VOLUNTEERS:-2}
    depends_on:
      invitation: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD-SHELL, "wild-client status --json | grep -q '\"running\": true'"]
      interval: 60s
      timeout: 30s
      start_period: 60s

volumes:
  data:
  invitation:
