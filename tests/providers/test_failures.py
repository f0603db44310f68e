"""Whose fault a provider's refusal is, and how much of it the caller may read."""

import random
import string

import orjson
import pytest

from coatcheck.providers.failures import rejection, reported

KEY = "sk-proj-" + "".join(random.Random(1).choices(string.ascii_letters + string.digits, k=48))


def rejected(status, message, **error):
    return rejection(status, {}, orjson.dumps({"error": {"message": message, **error}}))


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("model_not_found", "Project `proj_1` does not have access to model `expired-key`"),
        ("unsupported_country_region_territory", "Country, region, or territory not supported"),
        ("permission_error", "Your API key does not have permission to use the specified resource."),
        ("key_model_access_denied", "This key may not call that one."),
        ("forbidden", "Request not allowed"),
        ("provider_error", "The input was flagged by moderation."),
    ],
)
def test_a_403_about_the_request_is_the_callers(code, message):
    failure = rejected(403, message, type=code)
    assert (failure.status, failure.code, failure.message, failure.outcome) == (403, code, message, "rejected")


@pytest.mark.parametrize(
    "failure",
    [
        rejected(401, "This model needs another key"),
        rejected(403, "Forbidden"),
        rejected(403, "Invalid API key for this resource"),
        rejected(403, "This organization has been disabled.", type="permission_error"),
        rejected(403, "Access denied due to firewall rules of the resource."),
        rejection(403, {}, b"<html>No model here</html>"),
        reported({"type": "authentication_error", "message": "in a stream"}),
    ],
    ids=lambda failure: str(failure.status),
)
def test_a_refusal_of_the_key_alerts_and_says_no_more(failure):
    assert (failure.code, failure.outcome, failure.detail) == ("provider_auth", "unauthorized", None)
    assert "coatcheck's key" in failure.message and not failure.retryable


@pytest.mark.parametrize(
    ("status", "message", "code"),
    [
        (402, "Pay first", None),
        (400, "Your credit balance is too low to access the API.", "invalid_request_error"),
        (400, 'Gateway: {"error":{"message":"Your credit balance is too low"}}', None),
        (400, "You have reached your specified workspace API usage limits.", "invalid_request_error"),
        (400, "no", "billing_hard_limit_reached"),
        (403, "no", "insufficient_user_quota"),
        (429, "no", "billing_not_active"),
        (429, "Insufficient balance. Please recharge.", None),
    ],
)
def test_an_empty_account_alerts_and_is_not_tried_again(status, message, code):
    failure = rejected(status, message, type=code).without(KEY)
    assert (failure.outcome, failure.retryable, failure.message) == ("unauthorized", False, message)


def test_a_request_that_is_quoted_back_raises_no_alert():
    assert rejected(400, "Invalid value: 'Your credit balance is too low'").outcome == "rejected"


@pytest.mark.parametrize(
    "quoted",
    [KEY, KEY[:20], KEY[15:30], KEY[-4:], f"{KEY[:7]}****{KEY[-4:]}", f"sk-...{KEY[-3:]}", f"{KEY[:6]}…", f"key={KEY}"],
)
def test_no_part_of_a_key_is_passed_on(quoted):
    failure = rejected(403, f"No such model for ({quoted}).", param={quoted: [quoted]}).without(KEY)
    assert failure.message.replace("key=", "") == "No such model for ((key))."
    assert KEY[-3:] not in str(failure.detail) and KEY[:3] not in str(failure.detail)


def test_the_rest_of_a_message_stays():
    message = "Wait... the task-project of ⟦Person#38738c70fd21⟧ is **too long**."
    assert rejected(400, message).without(KEY).message == message
