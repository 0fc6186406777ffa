"""The application that gunicorn serves; see README.md."""

import time

from notes import note


def application(environment, start_response):
    time.sleep(int(environment["PATH_INFO"][1:]) / 1000)
    start_response("200 OK", [])
    return [b"ok"]


note("ready")
