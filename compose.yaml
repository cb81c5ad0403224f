# Web, worker and scheduler apart, on Postgres and Redis. Make the two secrets once, and keep the file:
#
#   printf 'AGENT_SKILLS_SECRET_KEY=%s\nPOSTGRES_PASSWORD=%s\n' $(openssl rand -hex 32) $(openssl rand -hex 16) > .env
#   docker compose up --build --detach
#   docker compose logs web    # shows the link for the first password
#
# Other settings, such as AGENT_SKILLS_PUBLIC_URL, go in .env too.

x-node: &node
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 80s # calls in flight are given 65 s
  env_file: .env
  environment:
    AGENT_SKILLS_DATABASE_URL: postgresql://skills:${POSTGRES_PASSWORD:?see the top of compose.yaml}@postgres/skills
    AGENT_SKILLS_BROKER_URL: redis://redis:6379/0
    AGENT_SKILLS_SECRET_KEY: ${AGENT_SKILLS_SECRET_KEY:?see the top of compose.yaml}
    AGENT_SKILLS_PUBLIC_URL: ${AGENT_SKILLS_PUBLIC_URL:-http://127.0.0.1:8000}
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_started }

services:
  web:
    <<: *node
    command: [web, --host, 0.0.0.0, --workers, "2"]
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["web:/data"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz', timeout=4)"]
      interval: 10s
      start_period: 30s
  worker:
    <<: *node
    command: [worker]
    volumes: ["worker:/data"]
  scheduler:
    <<: *node
    command: [scheduler]

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: skills
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, skills]
      interval: 2s
      retries: 30
  redis:
    image: redis:7
    restart: unless-stopped

volumes:
  postgres:
  # These keep only the downloaded embedding model.
  web:
  worker:
