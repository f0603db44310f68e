"""Passwords in command lines and statements, found by their position: `mysql -u root -phunter2`."""

import re
from collections.abc import Iterable, Iterator

from coatcheck.detect.findings import Category, Finding
from coatcheck.detect.rules import TenantHints, rule
from coatcheck.detect.secrets.labels import is_placeholder

_ARGUMENT = re.compile(r""""([^"\n]{1,512})"|'([^'\n]{1,512})'|([^\s"']{1,512})""")
_ANY = r"(?:[^\n|;]{1,300}+(?:(?<=[\\`^])|(?<=[\\`^]\r))\n){0,20}?[^\n|;]{0,300}?"  # also over continued lines
_ACCOUNT = r"[\"']?[^\s:%]{0,80}"
# What stands between a command and its password.
_LEAD_UP = {
    "mysql(?:dump|admin)?|mariadb|7za?": rf"{_ANY} -p(?=\S)",
    "sshpass|(?:docker|podman|az|oc|helm registry) login": rf"{_ANY} -p ?",
    "mongo(?:sh|dump|restore)": rf"{_ANY} -p (?!-)",
    "sqlcmd|ipmitool|(?-i:(?:un)?zip)": rf"{_ANY} -P ?",
    "redis-cli": rf"{_ANY} -a ",
    "ldap(?:search|modify|add)": rf"{_ANY} -w ",
    "curl": rf"{_ANY} (?:-u ?|--user[ =]|--proxy-user ){_ACCOUNT}:",
    "smbclient": rf"{_ANY} -U ?{_ACCOUNT}%",
    "htpasswd": r" -\w*b\w* \S+ \S+ ",
    "convertto-securestring": r"(?: -String)? (?=[\"'])",
    "net user": r" [^\s/]+ (?![/*]|[a-z]+ [a-z])",
    "net use": rf"{_ANY} /u(?:ser)?:\S+ (?![/*])",
    "(?-i:ENV) [a-z-]*(?:password|secret|token)": " ",
    "(?:httpbasic)?auth": r" ?=? ?\([\"'][^\n\"']{1,80}[\"'], ?(?=[\"'])",
    "snmp-server community": " ",
    "identified by": " (?=[\"'])",
    "machine [a-z0-9.-]+ login": r" \S+ password ",
}
_ORACLE_PASSWORD = re.compile(r"(?: -\w+)* ?\w{1,64}/([^\s@/]{1,128})")
_ECHOED = re.compile(r"""echo (?:-\w )?["']?([^\n|]+?)["']? ?\Z""")


def argument_at(text: str, position: int) -> Iterator[Finding]:
    if (argument := _ARGUMENT.match(text, position)) and not is_placeholder(argument[argument.lastindex or 0]):
        yield Finding(*argument.span(argument.lastindex or 0), Category.SECRET)


def _add_command_rule(command: str, lead_up: str) -> None:
    @rule(rf"\b(?:{command})\b", Category.SECRET)
    def read(text: str, _start: int, end: int, _: TenantHints) -> Iterable[Finding]:
        before = re.compile(lead_up).match(text, end)
        return argument_at(text, before.end()) if before else ()


for _command, _lead_up in _LEAD_UP.items():
    _add_command_rule(_command, _lead_up)


@rule(r"\bsqlplus\b|jdbc:oracle:(?:thin|oci):", Category.SECRET)
def oracle_login(text: str, _start: int, end: int, _: TenantHints) -> Iterator[Finding]:
    if (login := _ORACLE_PASSWORD.match(text, end)) and not is_placeholder(login[1]):
        yield Finding(*login.span(1), Category.SECRET)


@rule(r"\| ?(?:(?:sudo )?chpasswd|sudo (?-i:-S)|passwd --stdin|docker login)", Category.SECRET)
def piped_password(text: str, start: int, end: int, _: TenantHints) -> Iterator[Finding]:
    echoed = _ECHOED.search(text, max(0, start - 200), start)
    if echoed and not is_placeholder(echoed[1]):
        account = echoed[1].find(":") + 1 if text.endswith("chpasswd", 0, end) else 0
        yield Finding(echoed.start(1) + account, echoed.end(1), Category.SECRET)
