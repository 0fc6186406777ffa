"""Workers that lose the job that they have begun."""

from dataclasses import replace

from ..case import Case, Load, Loss, RootCause, Stop, pod
from ..servers import CELERY, REDIS, TINI, script

WORKER = script("queue_worker")
# They come faster than they are done, so a worker is always busy.
JOBS = (Load("push-job", 6379, rate=2, seconds=3, to="redis"),)
GROUP_SIGNALLED = CELERY.but(wrapper="dumb-init {}", JOB_SECONDS=25)
LONG_JOB = CELERY.but(JOB_SECONDS=40)
INTERRUPTED = RootCause(Loss.JOBS, ("WorkInterrupted",))
BATCH = script("batch 30").but(wrapper=TINI)

CASES = [
    Case("worker-no-handler", "A queue worker is PID 1 and has no handler, so it works until SIGKILL.",
         pod(WORKER, grace=4), JOBS, RootCause(Loss.JOBS, ("SignalIgnored",), remedies=("FinishWork",)),
         beside=(REDIS,), repaired=pod(WORKER.but(FIXED=1), takes=20)),
    Case("worker-under-tini", "Under tini, the same worker dies at once.",
         pod(WORKER.but(wrapper=TINI)), JOBS, replace(INTERRUPTED, remedies=("FinishWork",)), beside=(REDIS,),
         repaired=pod(WORKER.but(wrapper=TINI, FIXED=1), takes=20)),
    Case("celery-dumb-init", "dumb-init signals Celery's whole group, and so kills the task.",
         pod(GROUP_SIGNALLED, grace=60, takes=40), cause=INTERRUPTED, beside=(REDIS,),
         repaired=pod(GROUP_SIGNALLED.but(DUMB_INIT_SETSID=0), grace=60, takes=40)),
    Case("celery-long-job", "Celery's job is longer than the grace period.",
         pod(LONG_JOB, grace=4), cause=INTERRUPTED, beside=(REDIS,), repaired=pod(LONG_JOB, grace=120, takes=60)),
    Case("job-deadline", "activeDeadlineSeconds ends a Job before it has finished.",
         pod(BATCH, deadline=25), cause=replace(INTERRUPTED, remedies=("LetJobFinish",)), stop=Stop.JOB_DEADLINE,
         repaired=pod(BATCH, deadline=120)),
]
