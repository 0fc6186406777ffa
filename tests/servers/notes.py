import os

FIXED = bool(os.environ.get("FIXED"))


def note(event):
    with open(os.environ["WORKLOAD_LOG"], "a") as log:
        print(event, 0, file=log)
