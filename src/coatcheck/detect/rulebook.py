"""Lists all rules. Their cues are compiled once, for all tiers, so that no request waits for a compilation."""

from functools import cache
from types import ModuleType

from coatcheck.detect.findings import Category
from coatcheck.detect.rules import RULES_BY_MODULE, Rule, RuleSet
from coatcheck.detect.secrets import commands, keys, passwords
from coatcheck.detect.structure.tables import columns_of
from coatcheck.detect.tenant import namesakes
from coatcheck.detect.values import check_digits, network, numbers
from coatcheck.detect.values.number_labels import DIGITS


def _rules_in(*modules: ModuleType) -> list[Rule]:
    return [rule for module in modules for rule in RULES_BY_MODULE[module.__name__]]


# The order matters: where two findings tie in `merge`, the earlier rule names the category.
_SECRETS = (*_rules_in(passwords, keys, commands), columns_of(Category.SECRET))
_VALUES = (*_rules_in(network, check_digits, numbers), columns_of(*DIGITS))
_RULES = (*_SECRETS, *_VALUES, *_rules_in(namesakes), columns_of(Category.PERSON))


@cache
def rules_for(categories: frozenset[Category], only: Rule | None = None) -> RuleSet:
    return _compiled().only(categories, [only] if only else _RULES)


@cache
def _compiled() -> RuleSet:
    return RuleSet(_RULES)
