# Retold on one host. Ports are published on loopback only, as Kafka here has no authentication.
#   docker compose run --rm worker retold keys create --scope admin    # the API does not start without a key
#   docker compose up --scale worker=3
name: retold

# Passed on only where they are set. A key alone sends nothing to a hosted model.
# Paths on the host, and the switches that let notebooks run code, are not passed on.
x-passed-on: &passed-on
  {
    # Models, and the limits on what they may cost
    ANTHROPIC_API_KEY, OPENAI_API_KEY, ANTHROPIC_BASE_URL, OPENAI_BASE_URL, RETOLD_EXTRACTOR, RETOLD_PROVIDERS,
    RETOLD_DAILY_BUDGET, RETOLD_PRICES, RETOLD_MODEL_CONCURRENCY, RETOLD_MODEL_TIMEOUT, RETOLD_WINDOW_SIZE,
    RETOLD_WINDOW_WAIT, RETOLD_SUMMARY_WAIT, RETOLD_RETRY_WAIT, RETOLD_EMBEDDINGS, RETOLD_RERANKER,
    # A model and an address for each provider and task
    RETOLD_MODEL, RETOLD_MODEL_URL, RETOLD_EXTRACTION_MODEL, RETOLD_EXTRACTION_MODEL_URL, RETOLD_SUMMARY_MODEL,
    RETOLD_SUMMARY_MODEL_URL, RETOLD_ASK_MODEL, RETOLD_ASK_MODEL_URL, RETOLD_CHAT_MODEL, RETOLD_CHAT_MODEL_URL,
    RETOLD_AGENT_MODEL, RETOLD_AGENT_MODEL_URL, RETOLD_CLAUDE_MODEL, RETOLD_CLAUDE_MODEL_URL,
    RETOLD_CLAUDE_EXTRACTION_MODEL, RETOLD_CLAUDE_EXTRACTION_MODEL_URL, RETOLD_CLAUDE_SUMMARY_MODEL,
    RETOLD_CLAUDE_SUMMARY_MODEL_URL, RETOLD_CLAUDE_ASK_MODEL, RETOLD_CLAUDE_ASK_MODEL_URL, RETOLD_CLAUDE_CHAT_MODEL,
    RETOLD_CLAUDE_CHAT_MODEL_URL, RETOLD_CLAUDE_AGENT_MODEL, RETOLD_CLAUDE_AGENT_MODEL_URL, RETOLD_OPENAI_MODEL,
    RETOLD_OPENAI_MODEL_URL, RETOLD_OPENAI_EXTRACTION_MODEL, RETOLD_OPENAI_EXTRACTION_MODEL_URL,
    RETOLD_OPENAI_SUMMARY_MODEL, RETOLD_OPENAI_SUMMARY_MODEL_URL, RETOLD_OPENAI_ASK_MODEL, RETOLD_OPENAI_ASK_MODEL_URL,
    RETOLD_OPENAI_CHAT_MODEL, RETOLD_OPENAI_CHAT_MODEL_URL, RETOLD_OPENAI_AGENT_MODEL, RETOLD_OPENAI_AGENT_MODEL_URL,
    # The chat, agents and their tools
    RETOLD_CHAT_CONTEXT_TOKENS, RETOLD_CHAT_MAX_STEPS, RETOLD_AGENT_CONTEXT_TOKENS, RETOLD_AGENT_MAX_ERRORS,
    RETOLD_AGENT_UPKEEP_TURNS, RETOLD_TOOL_RESULT_LIMIT, RETOLD_TOOL_START_TIMEOUT, RETOLD_TOOL_TIMEOUT,
    RETOLD_MCP_USER, RETOLD_REVEAL_SECONDS,
    # The log and the server
    RETOLD_TOPIC_PREFIX, RETOLD_KAFKA_PARTITIONS, RETOLD_PATIENCE, RETOLD_CLIENT_TIMEOUT, RETOLD_MAX_BODY_MB,
    RETOLD_MAX_UPLOAD_MB, RETOLD_MAX_REQUESTS, RETOLD_RATE_LIMIT, RETOLD_PROJECTIONS, RETOLD_KAFKA_REPLICATION_FACTOR,
    RETOLD_REGISTRY_USERNAME, RETOLD_REGISTRY_PASSWORD,
    # Watching
    RETOLD_STUCK_SECONDS, RETOLD_LOG_FORMAT, OTEL_EXPORTER_OTLP_ENDPOINT, OTEL_EXPORTER_OTLP_HEADERS, OTEL_SERVICE_NAME,
  }

x-retold: &retold
  build:
    context: .
    dockerfile: infra/Dockerfile
  init: true
  restart: unless-stopped
  environment:
    <<: *passed-on
    RETOLD_KAFKA: kafka:19092
    RETOLD_DATABASE_URL: postgresql://retold:${POSTGRES_PASSWORD:-retold}@postgres:5432/retold
    RETOLD_CACHE: /var/cache/retold
  volumes:
    - cache:/var/cache/retold
  depends_on:
    kafka:
      condition: service_healthy
    postgres:
      condition: service_healthy

services:
  kafka:
    image: apache/kafka:4.4.0
    restart: unless-stopped
    ports:
      - 127.0.0.1:9092:9092
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      # A client is sent on to the advertised address, which differs for the host and for containers.
      KAFKA_LISTENERS: HOST://:9092,INTERNAL://:19092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INTERNAL://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_SHARE_COORDINATOR_STATE_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_SHARE_COORDINATOR_STATE_TOPIC_MIN_ISR: 1
    volumes:
      - kafka:/var/lib/kafka/data
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 15s
      timeout: 15s
      retries: 5
      start_period: 60s

  postgres:
    image: pgvector/pgvector:pg18
    restart: unless-stopped
    shm_size: 256mb
    ports:
      - 127.0.0.1:5432:5432
    environment:
      POSTGRES_USER: retold
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-retold}
      POSTGRES_DB: retold
    volumes:
      - postgres:/var/lib/postgresql  # from 18 on, the data is in a versioned folder under this one
    healthcheck:
      # Over TCP, because the server that initialises the database answers on the socket and then restarts.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, retold]
      interval: 5s
      timeout: 5s
      retries: 10
      start_period: 30s

  worker:
    <<: *retold
    command: [retold, worker, --metrics-host, 0.0.0.0, --metrics-port, "9464"]
    stop_grace_period: 30s
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9464/readyz')"]
      interval: 15s
      timeout: 5s
      retries: 3
      start_period: 60s

  api:
    <<: *retold
    command: [retold, serve, --host, 0.0.0.0, --port, "8000"]
    ports:
      - 127.0.0.1:8000:8000
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]
      interval: 15s
      timeout: 5s
      retries: 3
      start_period: 30s

volumes:
  kafka:
  postgres:
  cache:
