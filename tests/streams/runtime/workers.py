"""Starts, awaits and stops worker processes."""

from tests.product import eventually


def start(product, *arguments, **environment):
    worker = product.spawn("worker", *arguments, **environment)
    until(lambda: "Running" in worker.log.read_text(), worker)
    return worker


def until(condition, *workers):
    """Fails at once, with its log, if a worker exits."""

    def holds():
        for worker in workers:
            assert worker.poll() is None, worker.log.read_text()
        return condition()

    return eventually(holds, 180)


def is_idle(product):
    """Asks twice, since the stages are looked at one after another while records move between them."""
    first, second = product.json("status"), product.json("status")
    return first["events"] == second["events"] and not any(
        product["outbox"] or any(product["lag"].values()) for product in (first, second)
    )


def stop(worker):
    """Returns its log."""
    worker.terminate()
    code, log = worker.wait(90), worker.log.read_text()
    assert code == 0, log
    assert "Traceback" not in log and 'File "' not in log, log
    assert "[^" not in log, "Faust's own lines are in the log"
    return log
