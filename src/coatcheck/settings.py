"""Settings, from a TOML file and `COATCHECK_*` variables. A variable wins over the file."""

import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self, get_args, get_origin

from pydantic import (
    BaseModel,
    BeforeValidator,
    ByteSize,
    ConfigDict,
    Field,
    FilePath,
    HttpUrl,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    StringConstraints,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from coatcheck.errors import CoatcheckError, explain
from coatcheck.messages.envelope import MAX_REQUEST_BYTES
from coatcheck.shield.keys import MasterKeys

PREFIX = "COATCHECK_"
CONFIG_VARIABLE = "COATCHECK_CONFIG"
DEFAULT_CONFIG = Path("coatcheck.toml")

_ALTERNATIVES = [
    ("master_key", "master_key_file"),
    ("password", "password_file"),
    ("key_env", "key_file"),
    ("client_secret", "client_secret_file"),
]
_IN_ANY_CASE = BeforeValidator(lambda word: str(word).upper())


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True, allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _booleans_only_where_expected(cls, value: object, info: ValidationInfo) -> object:
        # pydantic would read `timeout = true` as one second.
        if isinstance(value, bool) and cls.model_fields[str(info.field_name)].annotation not in (bool, bool | None):
            raise ValueError("should not be true or false")
        return value

    @model_validator(mode="after")
    def _one_source_for_a_secret(self) -> Self:
        for one, other in _ALTERNATIVES:
            if getattr(self, one, None) and getattr(self, other, None):
                raise ValueError(f"{one} and {other} are both set; keep one")
        return self


def _read_text(file: Path, name: object) -> str:
    try:
        return file.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise CoatcheckError(f"{name}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise CoatcheckError(f"{name}: not UTF-8 text") from None


def _secret(inline: SecretStr | None, file: Path | None, setting: str) -> str | None:
    if inline:
        return inline.get_secret_value()
    if file is None:
        return None
    if not (secret := _read_text(file, setting).strip()):
        raise CoatcheckError(f"{setting}: the file is empty")
    return secret


def _hosts_and_ports(given: object) -> str:
    servers = [str(server).strip() for server in (given if isinstance(given, list) else str(given).split(","))]
    found = [re.fullmatch(r"(?:[\w.-]+|\[[\w:.%]+\]):([0-9]{1,5})", server) for server in servers]
    if not found or not all(server and 0 < int(server[1]) < 65536 for server in found):
        raise ValueError("should be host:port, or several with commas between them")
    return ",".join(servers)


def _as_kafka_writes_it(value: object) -> str:
    if not isinstance(value, str | int | float):
        raise ValueError('should be a number or a string; a key with dots needs quotes, as in "retention.ms"')
    return str(value).lower() if isinstance(value, bool) else str(value)


Addresses = Annotated[str, BeforeValidator(_hosts_and_ports)]


class Account(Section):
    """How to sign in to a server."""

    section: ClassVar[str]

    username: str | None = None
    password: SecretStr | None = None
    password_file: FilePath | None = None

    def read_password(self) -> str | None:
        return _secret(self.password, self.password_file, f"{self.section}.password_file")


class ServerSettings(Account):
    """How to trust a server, and how to sign in to it."""

    ca_file: FilePath | None = None
    cert_file: FilePath | None = None
    key_file: FilePath | None = None

    @model_validator(mode="after")
    def _key_has_certificate(self) -> Self:
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")
        return self


class OAuthSettings(Section):
    """Where the tokens for OAUTHBEARER come from: a token endpoint, or a file that something else keeps fresh."""

    token_url: HttpUrl | None = None
    client_id: str | None = None
    client_secret: SecretStr | None = None
    client_secret_file: FilePath | None = None
    scope: str | None = None
    ca_file: FilePath | None = None
    token_file: FilePath | None = None
    extensions: dict[str, str] = {}

    @model_validator(mode="after")
    def _exactly_one_token_source(self) -> Self:
        given = [self.token_url, self.client_id, self.client_secret or self.client_secret_file]
        if any(given) and not all(given):
            raise ValueError("token_url, client_id and client_secret (or client_secret_file) go together")
        if self.token_url and self.token_file:
            raise ValueError("token_url and token_file are both set; keep one")
        return self

    @property
    def is_set(self) -> bool:
        return bool(self.token_url or self.token_file)

    def read_client_secret(self) -> str | None:
        return _secret(self.client_secret, self.client_secret_file, "kafka.oauth.client_secret_file")

    def read_token(self) -> str | None:
        return _secret(None, self.token_file, "kafka.oauth.token_file")


class TopicSettings(Section):
    """Overrides what `topics/topics.toml` says about a topic."""

    partitions: PositiveInt | None = None
    replicas: PositiveInt | None = None
    config: dict[str, Annotated[str, BeforeValidator(_as_kafka_writes_it)]] = {}
    omit: list[str] = []
    """Config keys that coatcheck must not set, because a managed Kafka service refuses them."""


class KafkaSettings(ServerSettings):
    section = "kafka"

    servers: Addresses = "localhost:9092"
    tls: bool | None = None
    """Unset, TLS is on as soon as there is a certificate or a password to protect."""
    sasl_mechanism: (
        Annotated[Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"], _IN_ANY_CASE] | None
    ) = None
    session_timeout: PositiveFloat = 8
    oauth: OAuthSettings = OAuthSettings()
    topics: dict[str, TopicSettings] = {}
    """By topic name. `*` applies to all topics."""

    @model_validator(mode="after")
    def _complete_credentials(self) -> Self:
        given = [self.username, self.password or self.password_file]
        if (self.sasl_mechanism == "OAUTHBEARER") != self.oauth.is_set:
            raise ValueError("sasl_mechanism OAUTHBEARER and oauth.token_url (or oauth.token_file) go together")
        if self.oauth.is_set:
            if any(given):
                raise ValueError("OAUTHBEARER takes no username or password, but oauth.client_id and its secret")
        elif any([self.sasl_mechanism, *given]) and not all([self.sasl_mechanism, *given]):
            raise ValueError("sasl_mechanism, username and password (or password_file) go together")
        if self.oauth.token_url and self.oauth.token_url.scheme != "https" and self.tls is not False:
            raise ValueError("oauth.token_url should start with https://, unless tls is false")
        if self.tls is False and (self.ca_file or self.cert_file):
            raise ValueError("tls is false, but certificates are given")
        return self


class SentinelSettings(Account):
    section = "redis.sentinel"

    servers: Addresses | None = None
    primary: str = "mymaster"
    """The name under which the Sentinels monitor Redis."""


class RedisSettings(ServerSettings):
    section = "redis"

    url: SecretStr = SecretStr("redis://localhost:6379")
    timeout: PositiveFloat = 3
    patience: float = Field(default=45, ge=0)
    """How long the mask stage waits out an outage before it refuses requests."""
    sentinel: SentinelSettings = SentinelSettings()
    tenant_quota: ByteSize | None = None
    """How much of Redis one tenant may fill. Unset, it is half of the memory that Redis has."""
    tenant_quotas: dict[str, ByteSize] = {}

    @model_validator(mode="after")
    def _scheme_fits(self) -> Self:
        scheme = self.url.get_secret_value().partition("://")[0]
        if scheme not in ("redis", "rediss", "unix"):
            raise ValueError("url should start with redis://, rediss:// or unix://")
        if (self.ca_file or self.cert_file) and scheme != "rediss":
            raise ValueError("url should start with rediss:// when certificates are given")
        return self


class Credentials(Section):
    key_env: str | None = None
    key_file: Path | None = None
    """Not checked on load: only provider workers have the file."""

    def read_key(self, setting: str) -> str | None:
        if self.key_env:
            if not (key := os.environ.get(self.key_env, "").strip()):
                raise CoatcheckError(f"{setting}.key_env: the variable that it names is not set")
            return key
        return _read_text(self.key_file, f"{setting}.key_file").strip() if self.key_file else None


class TenantAtProvider(Credentials):
    concurrency: PositiveInt | None = None
    requests_per_minute: PositiveFloat | None = None


class ProviderSettings(Credentials):
    """The limits apply to each worker separately, not to their sum."""

    url: HttpUrl
    proxy: HttpUrl | None = None
    key_header: Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9-]+$")] | None = None
    azure_api_version: str | None = None
    anthropic_version: str = "2023-06-01"
    timeout: PositiveFloat = 600
    retries: int = Field(default=3, ge=0)
    concurrency: PositiveInt = 1250
    requests_per_minute: PositiveFloat | None = None
    tenant_concurrency: PositiveInt | None = None
    tenant_requests_per_minute: PositiveFloat | None = None
    tenants: dict[str, TenantAtProvider] = {}
    embedding_inputs: PositiveInt = 2048
    embedding_tokens: PositiveInt = 300_000
    count_streamed_tokens: bool = True


class MetricsSettings(Section):
    host: str = "127.0.0.1"
    port: int = Field(default=9464, ge=0, le=65535)


class AdminSettings(Section):
    host: str = Field(default="127.0.0.1", min_length=1)
    port: int = Field(default=8470, ge=0, le=65535)
    url: HttpUrl | None = None
    """The address in administrators' browsers, when that is not a loopback one."""
    idle_minutes: PositiveFloat = 30
    session_hours: PositiveFloat = 8
    tokens: dict[str, str] = {}
    """Each administrator's name, and the hash of their token."""

    @field_validator("url")
    @classmethod
    def _no_path(cls, url: HttpUrl | None) -> HttpUrl | None:
        if url and url.path != "/":
            raise ValueError("should have no path, as in https://coatcheck.example.org")
        return url

    @field_validator("tokens")
    @classmethod
    def _distinct_hashes(cls, tokens: dict[str, str]) -> dict[str, str]:
        if not all(re.fullmatch("sha256:[0-9a-f]{64}", hashed) for hashed in tokens.values()):
            raise ValueError("should hold the hashes that `coatcheck admin --new-token NAME` prints, not the tokens")
        if len(set(tokens.values())) < len(tokens):
            raise ValueError("two administrators share a token")
        if not all(name.strip() and name.isprintable() and len(name) <= 200 for name in tokens):
            raise ValueError("a name is 1 to 200 printable characters")
        return tokens


class Settings(Section):
    kafka: KafkaSettings = KafkaSettings()
    redis: RedisSettings = RedisSettings()
    providers: dict[str, ProviderSettings] = {}
    metrics: MetricsSettings = MetricsSettings()
    admin: AdminSettings = AdminSettings()
    master_key: SecretStr | None = None
    master_key_file: FilePath | None = None
    max_request_bytes: int = Field(default=MAX_REQUEST_BYTES, gt=0, le=MAX_REQUEST_BYTES)
    max_cached_entries: PositiveInt = 300_000
    conversation_days: PositiveFloat = 30
    reembed_concurrency: int = Field(default=4, ge=1, le=32)
    reembed_retry_after: PositiveFloat = 300
    shutdown_grace: float = Field(default=630, ge=0)
    """Longer than a provider call may take by default, so that a restart cuts none short."""
    log_level: Annotated[Literal["DEBUG", "INFO", "WARNING", "ERROR"], _IN_ANY_CASE] = "INFO"

    def master_keys(self) -> MasterKeys:
        keys = _secret(self.master_key, self.master_key_file, "master_key_file")
        if not keys:
            raise CoatcheckError("master_key is not set: make one with `coatcheck keygen` and set COATCHECK_MASTER_KEY")
        return MasterKeys(keys)


def load_settings(environ: Mapping[str, str] | None = None) -> Settings:
    environ = os.environ if environ is None else environ
    values = _read_file(environ.get(CONFIG_VARIABLE))
    # A variable that holds a provider's key may have our prefix too, and must not be taken for a setting.
    key_variables = {value for name, value in environ.items() if name.endswith("__KEY_ENV")} | _key_variables(values)
    for name, value in environ.items():
        if name.startswith(PREFIX) and name != CONFIG_VARIABLE and name not in key_variables and value:
            _apply_variable(values, name, environ)
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        variable = PREFIX + "__".join(map(str, error.errors()[0]["loc"])).upper()
        source = f" (from {variable})" if variable in environ else ""
        raise CoatcheckError(f"setting {explain(error)}{source}{_spelling_hint(error)}") from None


def setting_names(section: type[Section] = Settings) -> Iterator[str]:
    """The full name of every setting, such as `kafka.servers` or `providers.NAME.url`."""
    for name, field in section.model_fields.items():
        kind, path = field.annotation, name
        if get_origin(kind) is dict:
            kind, path = get_args(kind)[1], f"{name}.NAME"
        if isinstance(kind, type) and issubclass(kind, Section):
            yield from (f"{path}.{inner}" for inner in setting_names(kind))
        else:
            yield path


def _spelling_hint(error: ValidationError) -> str:
    fault = error.errors()[0]
    if fault["type"] != "extra_forbidden":
        return ""
    given = [str(step).lower() for step in fault["loc"]]
    if len(given) > 1 and given[-1] in Settings.model_fields:
        return f"; {given[-1]} is in no section, so in a file it goes above the first"
    # Names that the user chose become NAME, so that they neither affect the match nor appear in the message.
    path = ".".join(
        "NAME" if at and given[at - 1] in ("providers", "tenants", "topics") else s for at, s in enumerate(given)
    )
    close = get_close_matches(path, [*setting_names(), *Settings.model_fields], n=1, cutoff=0.7)
    return f"; did you mean {close[0]}?" if close else ""


def _read_file(named: str | None) -> dict[str, Any]:
    if not named and not DEFAULT_CONFIG.exists():
        return {}
    path = Path(named or DEFAULT_CONFIG)
    try:
        return tomllib.loads(_read_text(path, path))
    except tomllib.TOMLDecodeError as error:
        raise CoatcheckError(f"{path}: not valid TOML: {error}") from None


def _key_variables(section: dict[str, Any]) -> set[str]:
    nested = (_key_variables(value) for value in section.values() if isinstance(value, dict))
    return {str(section.get("key_env"))}.union(*nested)


def _apply_variable(values: dict[str, Any], variable: str, environ: Mapping[str, str]) -> None:
    *sections, name = variable.removeprefix(PREFIX).lower().split("__")
    for section in sections:
        # COATCHECK_PROVIDERS__MY_LLM__URL must reach the file's [providers.my-llm], whatever its case and dashes.
        written = next((key for key in values if key.lower().replace("-", "_") == section), section)
        values = values.setdefault(written, {})
        if not isinstance(values, dict):
            raise CoatcheckError(f"setting {section}: is not a section (from {variable})")
    values[name] = environ[variable]
    # A variable that gives `password` also overrides the file's `password_file`, and the other way round.
    for other in (other for pair in _ALTERNATIVES if name in pair for other in pair):
        if not environ.get(variable[: -len(name)] + other.upper()):
            values.pop(other, None)
