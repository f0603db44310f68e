"""The core without servers: masking and restoring one request."""

import json

import orjson

from coatcheck.detect.tenant.directory import Directory
from coatcheck.dialects.registry import DIALECTS
from coatcheck.dialects.walking.free_form import scanned
from coatcheck.dialects.walking.walk import take_texts
from coatcheck.messages.transit import MaskedReply, Ticket
from coatcheck.shield.handles import Mint
from coatcheck.shield.mask.draft import Draft
from coatcheck.shield.policy.policy import Policy
from coatcheck.shield.restore.restorer import Restorer
from coatcheck.shield.shield import Shield
from coatcheck.stages.answers import Answers

SECRET = bytes(range(32))


def shield(secret=SECRET, *, people=(), vocabulary=(), **policy):
    directory = Directory()
    directory.add(people)
    return Shield(Policy(**policy), Mint(secret), tuple(vocabulary), directory)


def mask(body, api=None, *, using=None, known=None, taken=(), earlier=(), finished=False, **policy):
    """Masks a body of `api`, or without one any JSON."""
    using = using or shield(**policy)
    using.identifiers.add(draft(body, api, using).new_identifiers())
    using = using.refreshed()
    scanned = DIALECTS[api].scan(body, using) if finished else draft(body, api, using)
    return scanned.mask(known or {}, taken, earlier)


def draft(body, api, using):
    """Unlike `Dialect.scan`, it adds no instruction to the body and moves no citation."""
    shape = DIALECTS[api].request if api else scanned
    return Draft(using, take_texts(body, shape, using))


def sendable(body, api, **options):
    return mask(body, api, finished=True, **options)


def values(masked):
    return {claim.handle.id: claim.spelling for claim in masked.claims}


def restore(masked):
    return Restorer(values(masked))(masked.body)


def sent(masked):
    return json.dumps(masked.body, ensure_ascii=False)


def answers(api, table, *, body=None, events=(), error=None, policy=None, **ticket):
    """What the caller gets for a provider's reply, when `table` has the request's handles and their values."""
    reply = MaskedReply(id="r", ticket="", body=body, events=list(events), error=error, attempt="a" if events else None)
    known = {"id": "r", "tenant": "acme", "reply_to": "ai.responses", "tier": "identities_and_values", "locale": "en"}
    ticket = Ticket(**known, api=api, handles=dict.fromkeys(table), **ticket)
    return [orjson.loads(message) for message in Answers(reply, ticket, table, policy or Policy()).messages]


def restored_reply(api, table, body, **options):
    return answers(api, table, body=body, **options)[0]["body"]
