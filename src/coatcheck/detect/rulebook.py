"""Every rule. Their cues are compiled once and together, so no request ever waits for a set of its own."""

from functools import cache

from coatcheck.detect.findings import Category
from coatcheck.detect.rules import RuleSet
from coatcheck.detect.secrets import keys, passwords
from coatcheck.detect.structure.tables import columns_of
from coatcheck.detect.tenant import namesakes
from coatcheck.detect.values import banking, national_ids, network, numbers
from coatcheck.detect.values.number_labels import DIGITS

_SECRETS = (*passwords.RULES, *keys.RULES, columns_of(Category.SECRET))
_VALUES = (*network.RULES, *banking.RULES, *national_ids.RULES, *numbers.RULES, columns_of(*DIGITS))
_NAMES = (*namesakes.RULES, columns_of(Category.PERSON))


@cache
def rules_for(values: bool, names: bool) -> RuleSet:
    """Secrets are always among them."""
    return _all().only({*_SECRETS, *(_VALUES if values else ()), *(_NAMES if names else ())})


@cache
def address_rule() -> RuleSet:
    return _all().only({network.email})


@cache
def _all() -> RuleSet:
    return RuleSet([*_SECRETS, *_VALUES, *_NAMES])
