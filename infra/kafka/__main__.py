"""The command line of the local broker: `python -m infra.kafka start` and `stop`."""

import logging
from pathlib import Path

import click

from infra.kafka.broker import LocalKafka
from retold.schemas.errors import RetoldError


@click.command()
@click.argument("action", type=click.Choice(["start", "stop"]))
@click.option("--port", type=click.IntRange(1, 65535), default=9092, show_default=True, help="On 127.0.0.1.")
@click.option(
    "--folder",
    type=click.Path(file_okay=False, path_type=Path),
    default=".kafka",
    show_default=True,
    help="For the data and the log file.",
)
def main(action: str, port: int, folder: Path) -> None:
    """Starts a local Apache Kafka in the background, or stops it. Its data stays."""
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    kafka = LocalKafka(folder, port)
    try:
        if action == "start":
            kafka.start(detach=True)
            click.echo(f"Kafka is ready: RETOLD_KAFKA={kafka.bootstrap} (log: {kafka.log_file})")
        elif kafka.running:
            kafka.stop()
            click.echo("Kafka has stopped")
        else:
            click.echo(f"No Kafka runs in {kafka.folder}")
    except (RetoldError, OSError) as error:
        raise click.ClickException(str(error)) from error


if __name__ == "__main__":
    main()
