from ..advice import advised
from ..answer import FAILED, Answer, Finding
from ..case import Container, Workload, pod

APP, PROXY = Container("server"), Container("proxy", "proxy")


def after(*findings: Finding, grace: int = 0) -> Workload:
    return advised(Answer(FAILED, findings, grace=grace), pod(APP, PROXY, grace=10))


def sleep(seconds: int, warns: bool = True) -> Finding:
    return Finding("ConnectionsRefused", "proxy", warns, remedy="AddSleep", seconds=seconds, containers=("proxy",))


def test_the_longest_sleep_goes_on_the_container_that_is_named_and_on_no_other() -> None:
    assert after(sleep(5), sleep(3)) == pod(APP, PROXY.but(sleep=5), grace=10)


def test_the_grace_period_grows_only_if_that_is_advised_or_the_sleep_would_not_fit() -> None:
    assert after(sleep(5), grace=17).grace == 10
    assert after(sleep(12), grace=17).grace == 17
    assert after(Finding("KilledAtDeadline", "app", remedy="RaiseGracePeriod"), grace=17).grace == 17


def test_information_and_advice_for_the_code_change_nothing() -> None:
    assert after(sleep(5, warns=False), Finding("RequestsCut", "app", remedy="FinishRequests")) == after()
