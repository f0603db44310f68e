"""The short form of `make faults`."""

import pytest

from tests.faults.campaign.load import Load
from tests.faults.campaign.run import campaign
from tests.faults.campaign.verdicts import Judge
from tests.support.provider import completion


@pytest.mark.broker
async def test_nothing_is_lost_wrong_or_leaked(tmp_path):
    faults = ("kill -9 mask", "kill redis", "empty redis", "poison records", "transactional producers")
    settings = {"KAFKA__SESSION_TIMEOUT": "4"}
    report = await campaign(tmp_path, "single", requests=3000, rate=100, seed=1, faults=faults, settings=settings)
    assert report.holds, report
    assert report.tally["right"] > 1500
    assert report.documents > 50


@pytest.mark.parametrize(
    ("model", "response", "verdict"),
    [
        ("echo", None, "lost"),
        ("echo", {"error": None, "body": completion("case 0: somebody else")}, "wrong"),
        ("echo", {"error": {"code": "store_unavailable"}}, "wrong"),
        ("stream 0", {"error": None, "attempt": "a", "sequence": 3}, "wrong"),
    ],
)
def test_the_campaign_can_fail(model, response, verdict):
    load = Load(1, ["acme"], outbox=None)
    load.envelope("acme", model)
    load.cases[0].responses += [response | {"tenant": "acme", "at": 0}] if response else []
    assert +Judge().tally(load.cases, {}) == {verdict: 1}
