"""A Celery application. Each worker orders one job of $JOB_SECONDS when it starts."""

import os

from celery import Celery, signals

from . import ledger

app = Celery(broker=f"redis://{os.environ['REDIS']}")
work = app.task(ledger.work, name="work")


def order_job(**_: object) -> None:
    work.delay(float(os.environ["JOB_SECONDS"]))
    ledger.ready()


signals.worker_ready.connect(order_job)
