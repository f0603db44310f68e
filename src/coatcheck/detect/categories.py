"""The table of what is masked: a row for each category of value, with the tier from which it is masked."""

from collections.abc import Callable
from enum import Enum, StrEnum
from functools import cached_property
from typing import Any, NamedTuple, Self

from coatcheck.detect.text import canonical_forms as forms


class Tier(StrEnum):
    """How much a tenant masks. Each tier masks all that the one before it does."""

    OFF = "off"
    IDENTITIES = "identities"
    IDENTITIES_AND_VALUES = "identities_and_values"

    def masks(self, what: "Category | Source") -> bool:
        return self in _TIERS_FROM[what.tier]

    @cached_property
    def categories(self) -> "frozenset[Category]":
        return frozenset(filter(self.masks, Category))

    @property
    def additions(self) -> list[str]:
        """What this tier masks and the one before it does not, in the words of the Data Map page."""
        added = [each.wording for each in (*Source, *Category) if each.tier is self and each.wording]
        return list(dict.fromkeys(added))

    @property
    def reports_replacements(self) -> bool:
        """Whether a response lists the handles that its request was given."""
        return self is not Tier.OFF

    @property
    def needs_reason(self) -> bool:
        """Whether whoever moves a tenant to this tier must say why."""
        return self is Tier.OFF


_TIERS_FROM = {tier: frozenset(list(Tier)[index:]) for index, tier in enumerate(Tier)}
_OFF, _IDENTITIES, _VALUES = Tier

# The Data Map page lists these. Categories that share a line are listed once.
_SECRETS = "Passwords, keys and other secrets"
_NAMES = "People's names in free text"
_ASSETS = "Sensitive fields of asset records"
_ACCOUNTS = "Your people's usernames and emails"
_CLASSIFIED = "Classified fields and hidden terms"
_CONTACTS = "All other emails, and phone numbers"
_NUMBERS = "Bank accounts, cards and national ids"
_NETWORK = "IP and MAC addresses"


class _Row(NamedTuple):
    """All that sets one category apart, except how its values are found."""

    en: str
    """The label in English handles. It is also the category's name in stored data, so it must never change."""
    de: str
    es: str
    tier: Tier
    """The first tier that masks it. A `Source` may mask some of its values on an earlier one."""
    wording: str
    canonical_form: Callable[[str], str] = forms.caseless
    """Spellings with the same canonical form get the same handle."""
    precedence: int = 0
    """Of two findings that overlap and are equally long, the one with the higher precedence names the category."""
    propagates: bool = True
    """Whether a value found once is searched for in the rest of the request, where it may lack its label."""


class Category(StrEnum):
    """What kind of value a finding is. A member equals its English label: `Category.ASSET_TAG == "AssetTag"`."""

    SECRET = _Row("Secret", "", "", _OFF, _SECRETS, forms.as_written)  # it is withheld, so no handle shows its label
    PERSON = _Row("Person", "Person", "Nombre", _OFF, _NAMES, forms.name)
    SERIAL = _Row("Serial", "Seriennummer", "Serie", _OFF, _ASSETS)
    ASSET_TAG = _Row("AssetTag", "Inventarnummer", "Activo", _OFF, _ASSETS)
    REFERENCE = _Row("Reference", "Referenz", "Referencia", _OFF, _ASSETS)

    USER = _Row("User", "Benutzer", "Usuario", _IDENTITIES, _ACCOUNTS, precedence=-1)
    FIELD = _Row("Field", "Feld", "Campo", _IDENTITIES, _CLASSIFIED, precedence=1)
    TERM = _Row("Term", "Begriff", "Termino", _IDENTITIES, _CLASSIFIED, precedence=2)

    EMAIL = _Row("Email", "Email", "Correo", _VALUES, _CONTACTS, forms.email, propagates=False)
    PHONE = _Row("Phone", "Telefon", "Telefono", _VALUES, _CONTACTS, forms.phone, precedence=-1)
    IBAN = _Row("IBAN", "IBAN", "IBAN", _VALUES, _NUMBERS, forms.compact)
    ACCOUNT = _Row("Account", "Konto", "Cuenta", _VALUES, _NUMBERS, forms.compact, precedence=-2)
    CARD = _Row("Card", "Karte", "Tarjeta", _VALUES, _NUMBERS, forms.compact)
    NATIONAL_ID = _Row("NationalId", "Ausweis", "Documento", _VALUES, _NUMBERS, forms.compact)
    IP = _Row("IP", "IP", "IP", _VALUES, _NETWORK, forms.ip)
    MAC = _Row("MAC", "MAC", "MAC", _VALUES, _NETWORK, forms.compact)

    # An enum passes each row's columns to these two.
    def __new__(cls, name: str, *_: object) -> Self:
        member = str.__new__(cls, name)
        member._value_ = name
        return member

    def __init__(self, *columns: Any) -> None:
        row = _Row(*columns)
        self.labels = {"en": row.en, "de": row.de, "es": row.es}
        self.tier, self.wording, self.canonical_form = row.tier, row.wording, row.canonical_form
        self.precedence, self.propagates = row.precedence, row.propagates


class Source(Enum):
    """A place whose values are masked from a tier of its own, whatever their category.

    For example, `identities` masks the email addresses in the tenant's directory, but no others.
    """

    DIRECTORY_ACCOUNTS = _IDENTITIES, _ACCOUNTS
    PERSON_FIELDS = _IDENTITIES, "People that a record points at"
    END_USER_IDS = _VALUES, ""  # such as the `user` of a chat request

    def __init__(self, tier: Tier, wording: str) -> None:
        self.tier, self.wording = tier, wording
