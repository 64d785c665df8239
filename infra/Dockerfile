# Build from the repository's root: docker build -f infra/Dockerfile .
FROM python:3.11-slim-bookworm AS build
RUN python -m venv /opt/retold
WORKDIR /src
COPY pyproject.toml constraints.txt README.md ./
# retold/ holds symlinks to the four folders beside it, so they must keep their places.
COPY schemas schemas
COPY agents agents
COPY projections projections
COPY streams streams
COPY retold retold
RUN /opt/retold/bin/pip install --no-cache-dir -c constraints.txt ".[formats,openai,otel]"

FROM python:3.11-slim-bookworm
# A new volume takes its owner from the folder that it is mounted on.
RUN useradd --uid 10001 --create-home retold && install -d -o retold -g retold /var/cache/retold
COPY --from=build /opt/retold /opt/retold
ENV PATH=/opt/retold/bin:$PATH PYTHONUNBUFFERED=1 RETOLD_CACHE=/var/cache/retold
USER 10001
WORKDIR /home/retold
CMD ["retold", "worker"]
