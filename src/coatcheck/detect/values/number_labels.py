"""The words that say what a number is: "Tel: 030 2312541" is a phone, "Invoice 030 2312541" is not."""

import re

from coatcheck.detect.findings import Category
from coatcheck.detect.rules import any_of, skeleton
from coatcheck.detect.text.normalizing import BLANK

DIGITS = {
    Category.PHONE: range(7, 31),
    Category.CARD: range(12, 24),
    Category.ACCOUNT: range(6, 31),
    Category.IBAN: range(10, 35),
    Category.NATIONAL_ID: range(8, 16),
}
"""How many digits a labelled number of each category may have."""

_LABELS = {
    Category.IBAN: "iban",
    Category.CARD: """
        creditcards? debitcards? cards? cc visa mastercard amex maestro pan kreditkarten? girokarten? eckarten? karten?
        tarjeta
    """,
    Category.ACCOUNT: """
        account bankaccount acct a/c routing aba sort~code konto bankkonto girokonto kto blz bankleitzahl
        bankverbindung cuenta clabe ccc
    """,
    Category.PHONE: """
        phones? (?:tele|cell|mobile|home|work|business)phones? (?:buro|dienst|firmen|privat|mobil)(?:telefon|handy)
        mobilfunk msisdn cel caller~id tel tele?fo?n?o?s? tlf tfno? ph fax telefax mobile? mob cell
        desk(?<!service.desk)(?<!help.desk) office whats~app wa\\.me sms call(?:ed|ing|back)? ring dial
        reach(?:ed|able)? contact(?:ed)? answering text messages? hotline my~number meine~nummer mi~numero
        handy rufe?n? ruckruf fon festnetz durchwahl anrufen erreich(?:bar|en|st)
        movil celular llam[a-z]{1,6} localiza[a-z]{1,3} contact[oa]r?
    """,
    Category.NATIONAL_ID: """
        dni nie nif cpf curp rut bsn pesel nhs nir insee ahv avs aadhaar sin personnummer codice~fiscale idnr
        steuer~(?:id|identifikationsnummer) tax~id national~id
    """,
}
_OTHER_THINGS = """
    ticket order invoice case incident serial s/n ref reference version build tracking error imei balance amount event
    id(?<!tax.id)(?<!steuer.id)(?<!national.id)(?<!caller.id) code(?<!sort.code) size
    rechnungs? auftrags? bestell(?:ung)? serien pedido factura serie
"""
_CATEGORY_OF_GROUP = (None, *_LABELS, None)
_ANY_LABEL = "|".join(f"({any_of(words)})" for words in (*_LABELS.values(), _OTHER_THINGS))
_LAST_LABEL = re.compile(rf"(?s:.*)\b(?=[a-z])(?:{_ANY_LABEL})(?:number|nummer|nr|no)?(?![a-z])".encode())
# Matched against the reversed text, so `dna` is "and". It skips the 2 in "Phone 2:", and earlier numbers of a list.
_CLAUSE = re.compile(
    rf"\s*(?:(?:,|/|ro|redo|dna|dnu|[oy]) ?\d[\d ./()+-]{{6,20}})*+(?:[^\d\n{BLANK}]++|\d\d?+(?![ ./:-]?\d))*+"
)
_INITIAL = re.compile(r" {1,8}[.:]?[TMFP](?:$| ?[\n|/·•,>]|  )| ?:?☎")  # the "T: " of a signature, reversed
_HUMP = re.compile("[A-Z](?<=[a-z].)")
_GLUED_BEFORE = re.compile(r"[A-Za-z0-9]|-[0-9a-fA-F]{4}|-[A-Z]{2}|\.\d|,\d{1,3}\.")
_GLUED_AFTER = re.compile(r"[A-Za-z0-9]|-[0-9a-fA-F]{4}|[.:]\d")
_LABELS_RIGHT_BEFORE = ("DNI", "NIE", "NIF", "IBAN", "VISA-", "CC-", "Tel")
_REACH = 56


def label_before(text: str, start: int) -> Category | None:
    """The category that the nearest label announces, if it stands in this line or ends the one above."""
    before = text[start - _REACH if start > _REACH else 0 : start]
    clause = _CLAUSE.match(backwards := before[::-1])
    words = before[len(before) - clause.end() :] if clause else ""
    if _INITIAL.match(backwards):
        return Category.PHONE
    return label_in(skeleton(split_camel_case(words)).lower())[0]


def label_in(words: bytes) -> tuple[Category | None, str]:
    """The last label in a lower-case skeleton, and the category that it announces."""
    if not (label := _LAST_LABEL.match(words)) or not (group := label.lastindex):
        return None, ""
    return _CATEGORY_OF_GROUP[group], label[group].decode()


def split_camel_case(identifier: str) -> str:
    return _HUMP.sub(r" \g<0>", identifier) if _HUMP.search(identifier) else identifier


def is_part_of_identifier(text: str, start: int, end: int) -> bool:
    """Whether these digits are a piece of a UUID, a hash, a ticket number or a fraction."""
    if _GLUED_AFTER.match(text, end):
        return True
    before = text[start - 5 if start > 5 else 0 : start]
    return bool(_GLUED_BEFORE.match(before[::-1])) and not before.endswith(_LABELS_RIGHT_BEFORE)
