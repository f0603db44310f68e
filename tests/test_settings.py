import re
from pathlib import Path

import pytest

from coatcheck.errors import CoatcheckError
from coatcheck.settings import load_settings, setting_names

PAGE = Path(__file__).parents[1] / "docs" / "settings.md"


def load(tmp_path, toml="", **variables):
    (path := tmp_path / "coatcheck.toml").write_bytes(toml.encode())
    return load_settings({"COATCHECK_CONFIG": str(path)} | {f"COATCHECK_{k}": v for k, v in variables.items()})


def test_a_variable_wins_over_the_file(tmp_path):
    toml = (
        '\ufeff[kafka]\r\nservers = ["a:1", "b:2"]\r\n[providers.azure]\r\nurl = "https://a.example/v1"\r\ntimeout = 5'
    )
    settings = load(tmp_path, toml, PROVIDERS__AZURE__TIMEOUT="9")
    assert settings.kafka.servers == "a:1,b:2"
    assert (str(settings.providers["azure"].url), settings.providers["azure"].timeout) == ("https://a.example/v1", 9)


def test_a_providers_key_comes_from_a_variable_or_a_file(tmp_path, monkeypatch):
    monkeypatch.setenv("COATCHECK_MY_KEY", "from-env")
    (tmp_path / "key").write_text("from-file\n")
    toml = f"""
        providers.a = {{url = "http://a/v1", key_env = "COATCHECK_MY_KEY"}}
        providers.b = {{url = "http://b/v1", key_file = '{tmp_path / "key"}'}}
    """
    providers = load(tmp_path, toml, MY_KEY="from-env").providers
    assert [provider.read_key("") for provider in providers.values()] == ["from-env", "from-file"]


@pytest.mark.parametrize(
    ("toml", "variables", "named"),
    [
        ("[kafka]\nserver = 'hunter2'", {}, "kafka.server: unknown name"),
        ("[kafka\npassword = 'hunter2'", {}, "line 1"),
        ("", {"KAFKA__SERVERS": "kafka://hunter2:9092"}, "kafka.servers"),
        ("", {"KAFKA_SERVERS": "hunter2"}, "COATCHECK_KAFKA_SERVERS"),
        ("", {"KAFKA__PASSWORD": "hunter2"}, "sasl_mechanism"),
        ("", {"KAFKA__CA_FILE": "/hunter2"}, "kafka.ca_file"),
        ("", {"REDIS__URL": "http://:hunter2@host"}, "redis: url"),
        ("", {"METRICS__PORT": "hunter2"}, "metrics.port"),
        ("", {"PROVIDERS__DEFAULT__KEY_ENV": "KEY"}, "providers.default.url: is required"),
        ("[kafka]\nserver = 'hunter2'", {}, "did you mean kafka.servers?"),
        ("[Kafka]\nservers = 'a:1'", {}, "did you mean kafka?"),
        ("[providers.a]\nurl = 'http://a'\ntime_out = 5", {}, "did you mean providers.NAME.timeout?"),
        ("[kafka]\nlog_level = 'INFO'", {}, "above the first"),
        ("kafka.servers = [9092]", {}, "host:port"),
        ("kafka.servers = []", {}, "host:port"),
        ("kafka.servers = 'hunter2:1;b:2'", {}, "host:port"),
        ("kafka.servers = 'hunter2:90920'", {}, "host:port"),
        ("redis.timeout = true", {}, "redis.timeout: should not be true or false"),
        ("shutdown_grace = inf", {}, "shutdown_grace"),
        ("", {"KAFKA__TLS": "false", "KAFKA__CA_FILE": __file__}, "tls is false"),
        ("", {"KAFKA__KEY_FILE": __file__}, "needs cert_file"),
        ("", {"REDIS__PASSWORD": "hunter2", "REDIS__PASSWORD_FILE": __file__}, "both set"),
    ],
)
def test_a_wrong_setting_gets_one_line_that_names_it(tmp_path, toml, variables, named):
    with pytest.raises(CoatcheckError) as error:
        load(tmp_path, toml, **variables)
    assert named in str(error.value)
    assert "hunter2" not in str(error.value)
    assert "\n" not in str(error.value)


def test_a_variable_reaches_a_name_that_it_cannot_spell(tmp_path):
    settings = load(tmp_path, "providers.Azure-EU.url = 'http://a/v1'", PROVIDERS__AZURE_EU__RETRIES="7")
    assert {name: provider.retries for name, provider in settings.providers.items()} == {"Azure-EU": 7}


def test_a_variable_wins_over_the_other_form_of_a_secret(tmp_path):
    (file := tmp_path / "password").write_text("new\n")
    assert load(tmp_path, "redis.password = 'old'", REDIS__PASSWORD_FILE=str(file)).redis.read_password() == "new"


@pytest.mark.parametrize(("content", "cause"), [(b"\n", "the file is empty"), ("pw".encode("utf-16"), "not UTF-8")])
def test_a_secrets_file_that_is_of_no_use_is_named(tmp_path, content, cause):
    (file := tmp_path / "password").write_bytes(content)
    with pytest.raises(CoatcheckError, match=f"redis.password_file: {cause}"):
        load(tmp_path, REDIS__PASSWORD_FILE=str(file)).redis.read_password()


def documented():
    """Each setting in the page's tables, with its default. A heading names the section, or several."""
    sections = [""]
    for line in PAGE.read_text().splitlines():
        if line.startswith("## "):
            sections = [f"{name}." for name in re.findall(r"`\[(.+?)\]`", line)] or [""]
        elif line.startswith("| `"):
            names, default = line.split("|")[1:3]
            for name in re.findall("`(.+?)`", names):
                yield from ((section + name, default.strip()) for section in sections)


def test_the_page_has_every_setting_and_no_other():
    assert sorted(name for name, _ in documented()) == sorted(setting_names())


def test_the_page_has_the_true_defaults(tmp_path):
    provider = "providers.NAME.url = 'http://a'\n"
    unset = load(tmp_path, provider)
    defaults = [f"{name} = {default.strip('`')}" for name, default in documented() if default.startswith("`")]
    assert len(defaults) > 20
    assert [line for line in defaults if load(tmp_path, provider + line) != unset] == []


def test_the_pages_examples_load(tmp_path):
    general, topics = re.findall("```toml\n(.+?)```", PAGE.read_text(), re.DOTALL)
    assert load(tmp_path, general).providers
    assert load(tmp_path, topics).kafka.topics["*"].config == {"max.message.bytes": "8388608"}


@pytest.mark.parametrize(
    ("kafka", "named"),
    [
        ("sasl_mechanism = 'oauthbearer'", "oauth.token_url"),
        ("oauth.token_url = 'https://a'", "client_id"),
        (
            "sasl_mechanism = 'oauthbearer'\noauth = {token_url = 'http://a', client_id = 'b', client_secret = 'c'}",
            "https://",
        ),
        ("topics.'ai.audit'.config.retention.ms = 1", "needs quotes"),
    ],
)
def test_half_a_kafka_setting_is_named(tmp_path, kafka, named):
    with pytest.raises(CoatcheckError, match=named):
        load(tmp_path, f"[kafka]\n{kafka}")
