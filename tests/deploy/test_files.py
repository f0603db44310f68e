"""That deploy/ agrees with the code, and gives each workload no more than it needs. No servers run here."""

import re
import subprocess
import tomllib
from ipaddress import ip_address, ip_network

import pytest
import yaml
from typer.testing import CliRunner

from coatcheck import metrics
from coatcheck.agents import STAGES, mask, provider, reembed, unmask
from coatcheck.cli.main import app
from coatcheck.kafka.cluster.acls import grants
from coatcheck.kafka.cluster.topics import topic_specs
from coatcheck.settings import Settings
from tests.deploy.containers import (
    COMPOSE,
    KUBERNETES,
    compose_container,
    compose_containers,
    compose_file,
    kubernetes_containers,
    kustomization,
    manifests,
)
from tests.deploy.site import REDIS_RULES, Site

TOP = COMPOSE.parents[1]
WITH_THE_STORE = {"mask", "unmask", "control", "reembed", "admin"}


@pytest.fixture(scope="module", params=[compose_containers, kubernetes_containers])
def site(request, tmp_path_factory):
    return Site(tmp_path_factory.mktemp("files"), request.param(), "http://127.0.0.1/v1")


def pods():
    return {name: each["spec"]["template"] for name, each in manifests("Deployment", "Job").items()}


def is_dns(rule):
    return {port["port"] for port in rule["ports"]} == {53}


def test_each_stage_runs_alone_and_every_command_exists(site):
    assert [site.containers[stage].arguments for stage in STAGES] == [["worker", stage] for stage in STAGES]
    for container in site.containers.values():
        assert CliRunner().invoke(app, [*container.arguments, "--help"]).exit_code == 0, container.name


def test_each_workload_signs_in_as_itself(site):
    accounts = {grant.account for grant in grants()} | {"setup"}
    for name in site.containers:
        account, kafka = "setup" if name == "topics" else name, site.settings(name).kafka
        assert account in accounts
        assert kafka.username == f"coatcheck-{account}"
        assert kafka.read_password() == (site.secrets / f"kafka-{account}").read_text()


def test_secrets_go_only_where_they_are_needed(site):
    def holders(secret):
        return {name for name, container in site.containers.items() if secret in container.secrets.values()}

    assert holders("master-key") - {"operator"} == holders("redis-password") - {"operator"} == WITH_THE_STORE
    assert holders("provider-key") == {"provider"}
    assert holders("kafka-setup") == {"topics"}
    provider = site.settings("provider")
    assert (provider.master_key, provider.master_key_file, provider.redis) == (None, None, Settings().redis)
    assert provider.providers["default"].read_key("")
    assert all(site.settings(name).master_keys() for name in WITH_THE_STORE)


def test_compose_makes_every_account():
    made = {secret.removeprefix("kafka-") for secret in compose_container("kafka").secrets.values()}
    assert made == {grant.account for grant in grants()} | {"setup"}


def test_compose_lets_only_the_provider_out_and_keeps_it_from_redis():
    compose = compose_file()
    closed = {"com.docker.network.bridge.enable_ip_masquerade": "false"}
    networks = compose["networks"].items()
    leading_out = {name for name, each in networks if not each.get("internal") and each.get("driver_opts") != closed}
    joined = {name: set(service["networks"]) for name, service in compose["services"].items()}
    assert {name for name in joined if joined[name] & leading_out} == {"provider"}
    assert {name for name in joined if joined[name] & joined["redis"]} == WITH_THE_STORE | {"operator", "redis"}
    assert all(port.startswith("127.0.0.1:") for each in compose["services"].values() for port in each.get("ports", []))


def test_compose_mounts_files_that_exist_and_every_dashboard():
    volumes = [volume for service in compose_file()["services"].values() for volume in service["volumes"]]
    mounted = {(COMPOSE / volume.split(":")[0]).resolve() for volume in volumes if volume.startswith(".")}
    assert [file for file in mounted if not file.is_file()] == []
    assert {file for file in mounted if file.suffix == ".json"} == set((TOP / "dashboards").glob("*.json"))


def test_prometheus_scrapes_every_stage():
    [job] = yaml.safe_load((COMPOSE / "prometheus.yml").read_text())["scrape_configs"]
    [found] = job["dns_sd_configs"]
    assert (found["names"], found["port"]) == (list(STAGES), Settings().metrics.port)


def test_kubernetes_lets_only_the_provider_out_and_keeps_it_from_redis():
    def selects(selector, labels):
        assert set(selector) <= {"matchExpressions"}
        wanted = selector.get("matchExpressions", [])
        assert all(each["operator"] == "In" for each in wanted)
        return all(labels.get(each["key"]) in each["values"] for each in wanted)

    policies = [policy["spec"] for policy in manifests("NetworkPolicy").values()]
    reached = {}
    for name, pod in pods().items():
        own = [policy for policy in policies if selects(policy["podSelector"], pod["metadata"]["labels"])]
        assert {kind for policy in own for kind in policy["policyTypes"]} == {"Ingress", "Egress"}
        peers = [peer for policy in own for rule in policy.get("egress", []) if not is_dns(rule) for peer in rule["to"]]
        reached[name] = {
            "internet" if "ipBlock" in peer else peer["namespaceSelector"]["matchLabels"]["kubernetes.io/metadata.name"]
            for peer in peers
        }
    expected = {"topics": {"kafka"}, "provider": {"kafka", "internet"}}
    assert reached == expected | {name: {"kafka", "redis"} for name in WITH_THE_STORE}


@pytest.mark.parametrize(
    ("resolver", "allowed"),
    [
        *((on_the_node, True) for on_the_node in ("169.254.20.10", "169.254.25.10", "169.254.169.254")),
        *((kube_dns, True) for kube_dns in ("10.96.0.10", "172.20.0.10", "100.64.0.10", "34.118.224.10")),
        *((public, False) for public in ("8.8.8.8", "1.1.1.1", "34.118.240.1", "172.32.0.1")),
    ],
)
def test_pods_reach_their_clusters_resolver_and_no_public_one(resolver, allowed):
    [rule] = filter(is_dns, manifests("NetworkPolicy")["everyone"]["spec"]["egress"])
    blocks = [ip_network(peer["ipBlock"]["cidr"]) for peer in rule["to"] if "ipBlock" in peer]
    assert any(ip_address(resolver) in block for block in blocks) == allowed


def test_the_monitor_and_the_manuals_rules_carry_the_label_that_prometheus_selects():
    [command] = re.findall(r"^(\{ printf .+?; \}) \|", (TOP / "docs/deployment.md").read_text(), re.M | re.S)
    rules = yaml.safe_load(subprocess.check_output(["sh", "-c", command], cwd=TOP))
    assert rules["spec"] == yaml.safe_load((TOP / "dashboards/alerts.yml").read_text())
    for each in (rules, manifests("PodMonitor")["coatcheck"]):
        assert each["metadata"]["labels"] == {"release": "kube-prometheus-stack"}


def test_probes_ask_the_port_that_is_served_and_workers_get_time_to_stop():
    settings = Settings()
    for name in (*STAGES, "admin"):
        pod = pods()[name]["spec"]
        [container] = pod["containers"]
        [port] = container["ports"]
        assert port["containerPort"] == (settings.admin if name == "admin" else settings.metrics).port
        probes = [container[f"{kind}Probe"]["httpGet"] for kind in ("startup", "liveness", "readiness")]
        paths = ["/healthz", "/healthz", "/healthz" if name == "admin" else "/readyz"]
        assert probes == [{"path": path, "port": port["name"]} for path in paths]
        assert pod["terminationGracePeriodSeconds"] >= settings.shutdown_grace + 10


def test_compose_gives_workers_time_to_stop():
    for name in STAGES:
        seconds = int(compose_file()["services"][name]["stop_grace_period"].removesuffix("s"))
        assert seconds >= Settings().shutdown_grace + 10


def test_a_rollout_starts_a_pod_before_it_stops_one():
    for deployment in manifests("Deployment").values():
        assert deployment["spec"]["strategy"]["rollingUpdate"] == {"maxSurge": "25%", "maxUnavailable": 0}


def test_scalers_name_real_groups_and_topics():
    stages = {agent.STAGE.name: agent.STAGE.topic for agent in (mask, provider, unmask, reembed)}
    scalers = {each["spec"]["scaleTargetRef"]["name"]: each["spec"] for each in manifests("ScaledObject").values()}
    assert scalers.keys() == stages.keys()
    for name, scaler in scalers.items():
        [trigger] = scaler["triggers"]
        metric, selector = re.fullmatch(r"sum\((\w+)\{(.+)\}\)", trigger["metadata"]["query"]).groups()
        assert metric == metrics.LAG.describe()[0].name
        job = pods()[name]["metadata"]["labels"][manifests("PodMonitor")["coatcheck"]["spec"]["jobLabel"]]
        assert dict(re.findall(r'(\w+)="(.+?)"', selector)) == {"job": job, "stage": name, "topic": stages[name]}
        assert 0 < scaler["minReplicaCount"] <= scaler["maxReplicaCount"] <= topic_specs()[stages[name]].partitions
        assert "replicas" not in manifests("Deployment")[name]["spec"]


def test_the_image_is_this_version_and_not_root():
    version = tomllib.loads((TOP / "pyproject.toml").read_text())["project"]["version"]
    assert compose_file()["services"]["mask"]["image"] == f"coatcheck:{version}"
    assert [image["newTag"] for image in kustomization()["images"]] == [version]
    [user] = re.findall(r"^USER (\d+)$", (TOP / "deploy" / "Dockerfile").read_text(), re.MULTILINE)
    assert {pod["spec"]["securityContext"]["runAsUser"] for pod in pods().values()} == {int(user)} != {0}


def test_the_image_is_built_from_all_that_the_wheel_needs():
    project = tomllib.loads((TOP / "pyproject.toml").read_text())
    wheel = project["tool"]["hatch"]["build"]["targets"]["wheel"]
    needed = {
        path.split("/")[0] for path in [project["project"]["readme"], *wheel["packages"], *wheel["force-include"]]
    }
    assert needed <= set(re.findall("^!(.+)", (TOP / ".dockerignore").read_text(), re.MULTILINE))


def test_the_manual_gives_the_redis_rules_that_are_tested():
    assert REDIS_RULES in (TOP / "docs" / "deployment.md").read_text()


def test_clear_topics_are_kept_briefly_and_the_audit_long():
    days = {name: spec.config.get("retention.ms", 0) / 86_400_000 for name, spec in topic_specs().items()}
    assert all(0 < days[name] <= 1 for name in ("ai.requests", "ai.responses", "ai.tenant-changes"))
    assert days["ai.audit"] > 365


def test_no_yaml_merge_holds_another():
    """kustomize would render such a container, but with the image's name unchanged."""

    def merged(node):
        return [value for key, value in node.value if key.value == "<<"]

    def mappings(node):
        if isinstance(node, yaml.MappingNode):
            yield node
            for _, value in node.value:
                yield from mappings(value)
        elif isinstance(node, yaml.SequenceNode):
            for item in node.value:
                yield from mappings(item)

    workloads = yaml.compose((KUBERNETES / "workloads.yaml").read_text())
    assert not [source.start_mark.line for each in mappings(workloads) for source in merged(each) if merged(source)]
