# A team's server and its ledger. docs/teams.md explains the three variables.
services:
  skillcull:
    build: .
    command: [serve, --http, --host, 0.0.0.0, --allow-host, "${SERVER_NAME:-localhost}"]
    environment:
      SKILLCULL_DATABASE_URL: postgresql://skillcull@ledger/skillcull
      PGPASSWORD: ${LEDGER_PASSWORD:?choose a password for the ledger}
    ports:
      - 127.0.0.1:8765:8765 # for a proxy that adds TLS
    volumes:
      - ${SKILLS:?name the checkout of your skills}:/skills:ro
      - server:/data
    depends_on:
      ledger:
        condition: service_healthy
    restart: unless-stopped

  ledger:
    image: postgres:17
    environment:
      POSTGRES_USER: skillcull
      POSTGRES_PASSWORD: ${LEDGER_PASSWORD:?choose a password for the ledger}
    volumes:
      - ledger:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, skillcull]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  server:
  ledger:
