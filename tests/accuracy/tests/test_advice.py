from dataclasses import replace

from ..advice import follow
from ..answer import FAILED, Answer, Finding
from ..case import Case, Container, Loss, RootCause, pod

APP = Container("server exit")
CUT = RootCause(Loss.REQUESTS, ("RequestsCut",), remedies=("FinishRequests",))
CASE = Case("cut", "", pod(APP), cause=CUT, repaired=pod(APP.but(command="server drain", sleep=5), grace=60))


def advising(remedy: str, warns: bool = True, plan: str = "") -> Answer:
    return Answer(FAILED, (Finding("RequestsCut", "app", warns, remedy=remedy),), plan=plan)


def test_the_right_advice_brings_the_twins_code_and_nothing_of_its_spec() -> None:
    assert follow(advising("FinishRequests"), CASE).workload == pod(APP.but(command="server drain"))


def test_other_advice_and_information_change_nothing() -> None:
    assert follow(advising("CloseConnections"), CASE) == follow(advising("FinishRequests", warns=False), CASE) == CASE


def test_a_repair_by_a_setting_needs_its_name() -> None:
    case = replace(CASE, cause=replace(CUT, setting="stopwaitsecs"))
    assert follow(advising("FinishRequests"), case) == case
    assert follow(advising("FinishRequests", plan="Set stopwaitsecs."), case) != case


def test_patches_add_up() -> None:
    first, second = (Answer(FAILED, patches={"app": {"round": number}}) for number in (1, 2))
    assert follow(second, follow(first, CASE)).workload.patches == ({"round": 1}, {"round": 2})
