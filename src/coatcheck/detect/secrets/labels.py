"""The words that label a secret, and what tells a secret from the other words around such a label."""

import re

from coatcheck.detect.names.lexicon import word_list
from coatcheck.detect.rules import any_of
from coatcheck.detect.text.normalizing import BLANK

PASSWORD = any_of("""
    pass?~words? pass(?:owrd|wrod|wrd|sword|w) passwort passworter passwd pass~phrase pass~code kennwort kennworter
    contrasen[ai]a?s? \\bpwd? \\bp/w \\bpsw \\bpsk \\bclave(?:~de~acceso|~secreta)? zugangscode pre~shared~key
    (?:wi~fi|wlan|wpa2?)~(?:key|schlussel) (?:db|admin|root|user|store|key|require)(?:pass|pwd) (?-i:[a-z]Pwd)
    (?:security|secret)~answer sicherheitsantwort respuesta~(?:secreta|de~seguridad)
""")
KEY = any_of("""
    token secret \\bpass (?-i:[a-z]Pass) \\bcredentials? \\bcreds geheimnis \\bsecreto zugangsdaten credenciales
    (?:api|access|secret|private|auth|account|client|master|signing|encryption|licen[cs]e)~key
    (?:product|recovery|subscription)~key
    (?:api|zugangs|zugriffs|lizenz|wiederherstellungs)~schlussel (?:clave|llave)~(?:de~)?(?:api|privada|licencia)
    secret~key~base sess(?:ion)?~id \\bsig \\bauth
""")
CODE = any_of("""
    \\bpin(?:~code|~number|~nummer)? \\bpuk \\bcv[vc]2? \\bt?otp \\bnip geheim(?:zahl|nummer)
    kenncode (?-i:\\bTAN|[a-z]Pin)
    (?:karten)?pruf(?:nummer|ziffer)
    (?:security|verification|access|recovery|backup|one~time|2fa|mfa|sms|sicherheits|bestatigungs|einmal)~codes?
    codigo~(?:de~)?(?:seguridad|verificacion|acceso)
""")
SSN = any_of("""
    \\bssn social~security(?:~(?:number|no))? sozialversicherungs~(?:nummer|nr) \\bsv~(?:nummer|nr) \\bn[u]?ss
    segur(?:o|idad)~social
""")
SECRET_LABEL = f"(?:{PASSWORD}|{KEY}|{CODE}|{SSN})"
LABEL_SUFFIX = r"(?:[_-]?(?:[0-9]|hash|value|new|old|confirm|confirmation|plain|prod|dev|test|b64|base64))?"

_NOTHING = frozenset({"null", "none", "nil", "true", "false", "undefined", "redacted", "n/a"})
_REFERENCE = re.compile(
    r"\$\{.*|\$\(.*|\$[A-Z_]+|\{\{.*|%[A-Z_]+%|<[a-zA-Z_ -]+>?|\[[A-Z _]+\]?|[*x•]{3,}|[^\w\x1a]{1,3}|[|:+-]+"
    r"|(?:os|process)\.env.*|[a-z_][a-zA-Z_.]{2,}[(\[](?:\)|[\"'].*)|(?:self|this|config|settings|args|request)\.[a-zA-Z_.]+"
)
_OTHER_VALUE = re.compile(
    r"\w+://.*|[\w.+-]+@[\w-]+(?:\.[a-z.]{2,}|:)|\d{1,4}[./:-]\d\d?[./:-]\d{1,4}(?:T.*)?|[A-Z]{2,6}-?\d{4,}"
    r"|[\w-]+(?:\.[a-z]{2,})+|(?:/[\w.-]+){2,}"
)
_SIGNS = re.compile(r"[^\W_][!#$%&*+=?@^~|]+[^\W_]|[#$%*@^]|[^\W\d_]\d+!")
_LONGEST_OTHER_VALUE = 400


def is_placeholder(value: str) -> bool:
    """Whether this stands where a secret would, but is none: `null`, `${PASSWORD}`, `****`, `getpass()`."""
    return len(value) < 80 and (value.lower() in _NOTHING or bool(_REFERENCE.fullmatch(value)))


def describes_secret(value: str) -> bool:
    """Whether this word says something about a secret, as in "the password is expired"."""
    return value.lower() in word_list("not_secrets") or is_placeholder(value)


def is_function_word(word: str) -> bool:
    return word.lower() in word_list("function_words")


def is_other_value(word: str) -> bool:
    """Whether this is a link, an address, a date, a ticket number, a host or a path."""
    return len(word) < _LONGEST_OTHER_VALUE and bool(_OTHER_VALUE.fullmatch(word))


def looks_random(word: str) -> bool:
    bare = word.replace("**", "")
    if len(word) < 5 or BLANK in word or (bare.isalpha() and (bare.istitle() or bare.islower())):
        return False
    if any(map(str.isdigit, word)):
        return any(map(str.isalpha, word)) or bool(_SIGNS.search(word))
    if word.isalpha():
        return sum(map(str.isupper, word[1:])) > 2 and (len(word) > 19 or not word.isupper())
    return bool(_SIGNS.search(word))


def may_be_secret(word: str) -> bool:
    return looks_random(word) and not is_other_value(word)


def looks_like_password(word: str) -> bool:
    """True of `Gr4vel!Pit`: with such signs in it, a label anywhere in the sentence is evidence enough."""
    return bool(_SIGNS.search(word.removesuffix("**").removeprefix("**"))) and may_be_secret(word)
