"""The names of topics and consumer groups. Topics' settings are in `topics/topics.toml`."""

REQUESTS = "ai.requests"
MASKED_REQUESTS = "ai.requests.masked"
PARKED_REQUESTS = "ai.requests.parked"
MASKED_REPLIES = "ai.replies.masked"
RESPONSES = "ai.responses"
DEAD_LETTERS = "ai.dead-letters"
TENANT_CHANGES = "ai.tenant-changes"
TIER_CHANGES = "ai.tier-changes"
TENANT_VERSIONS = "ai.tenant-versions"
ERASURES = "ai.erasures"
REEMBED = "ai.reembed"
VECTORS = "ai.vectors"
OPERATOR_RESPONSES = "ai.responses.operators"
AUDIT = "ai.audit"


def group_of(stage_name: str) -> str:
    return f"coatcheck.{stage_name}"
