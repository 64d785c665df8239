"""What Docker Compose makes of compose.yaml. No container is run."""

import json
import os
import subprocess
from itertools import product
from pathlib import Path

import pytest

from infra.kafka.java import cache_folder
from retold.projections.db.conda import fetch
from retold.settings import TASKS
from tests.e2e.docs.test_settings import read_by_the_code

ROOT = Path(__file__).parents[2]


def parsed_with(environment):
    compose = fetch(cache_folder(), "docker-compose-5", ["docker-compose 5.*"]) / "bin" / "docker-compose"
    command = [compose, "--env-file", os.devnull, "config", "--format", "json"]
    # Not our environment, so that a developer's keys cannot appear in a failure's output.
    parsed = subprocess.run(command, cwd=ROOT, env=environment, stdout=subprocess.PIPE, check=True)
    return json.loads(parsed.stdout)["services"]


@pytest.fixture(scope="module")
def services():
    return parsed_with({})


def test_every_limit_and_model_setting_goes_along_with_the_keys():
    of_the_host = ("HOME", "CACHE", "DATABASE_URL", "KAFKA", "ROOTS", "MCP_SERVERS", "PYTHON", "NOTEBOOK_")
    files = {"SOURCES", "REGISTRY_CA_FILE"}  # a container cannot see the host's
    names = {name for name in read_by_the_code() - files if not name.startswith(of_the_host)} | {"KAFKA_PARTITIONS"}
    for provider, task, url in product(("", "CLAUDE_", "OPENAI_"), ("", *(f"{t}_" for t in TASKS)), ("", "_URL")):
        names.add(f"{provider}{task}MODEL{url}")
    given = {f"RETOLD_{name}": "5" for name in names} | {"ANTHROPIC_API_KEY": "dummy", "ANTHROPIC_BASE_URL": "own"}
    services = parsed_with(given)
    for name in ("worker", "api"):
        assert given.items() - services[name]["environment"].items() == set()


def test_ports_are_published_on_loopback_only(services):
    published = {
        (name, port.get("host_ip"), port["published"])
        for name, service in services.items()
        for port in service.get("ports", [])
    }
    assert published == {
        ("kafka", "127.0.0.1", "9092"),
        ("postgres", "127.0.0.1", "5432"),
        ("api", "127.0.0.1", "8000"),
    }


def test_every_service_has_a_health_check(services):
    assert all(service["healthcheck"]["test"][0] == "CMD" for service in services.values())


@pytest.mark.parametrize(("name", "flag"), [("worker", "--metrics-port"), ("api", "--port")])
def test_retolds_health_checks_ask_the_process_itself(services, name, flag):
    command = services[name]["command"]
    assert f"127.0.0.1:{command[command.index(flag) + 1]}/readyz" in services[name]["healthcheck"]["test"][-1]


def test_data_and_downloads_are_kept_in_volumes(services):
    kept = {
        name: [volume["target"] for volume in service["volumes"] if volume["type"] == "volume"]
        for name, service in services.items()
    }
    assert kept == {
        "kafka": [services["kafka"]["environment"]["KAFKA_LOG_DIRS"]],
        "postgres": ["/var/lib/postgresql"],
        "worker": [services["worker"]["environment"]["RETOLD_CACHE"]],
        "api": [services["api"]["environment"]["RETOLD_CACHE"]],
    }


@pytest.mark.parametrize("name", ["worker", "api"])
def test_retold_waits_for_the_broker_and_the_database_that_it_is_pointed_at(services, name):
    settings, needs = services[name]["environment"], services[name]["depends_on"]
    assert f"://{settings['RETOLD_KAFKA']}" in services["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]
    assert "@postgres:5432/" in settings["RETOLD_DATABASE_URL"]
    assert [needs[need]["condition"] for need in ("kafka", "postgres")] == ["service_healthy"] * 2
