"""Dashboards, alerts, docs and source say the same."""

import ast
import re
import subprocess

import yaml
from prometheus_client.metrics import MetricWrapperBase

from coatcheck import metrics
from dashboards.build import DIRECTORY, dashboards
from scripts.programs import required

ROOT = DIRECTORY.parent
RUNBOOK = (ROOT / "docs/runbook.md").read_text()
RULES = [rule for group in yaml.safe_load((DIRECTORY / "alerts.yml").read_text())["groups"] for rule in group["rules"]]
ALERTS = {rule["alert"] for rule in RULES}
REASONS = {reason: fault for fault, reasons in metrics.REASONS.items() for reason in reasons}


def test_the_dashboards_are_current():
    assert {path: path.read_text() for path in DIRECTORY.glob("*.json")} == dashboards(), "run `make dashboards`"


def test_promtool_passes_the_rules():
    command = [required("promtool"), "test", "rules", DIRECTORY / "alerts.test.yml"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_each_rule_is_tested_both_silent_and_firing():
    cases = yaml.safe_load((DIRECTORY / "alerts.test.yml").read_text())["tests"]
    silent = {test["alertname"] for case in cases for test in case["alert_rule_test"] if not test["exp_alerts"]}
    expected = [each["labels"] for case in cases for test in case["promql_expr_test"] for each in test["exp_samples"]]
    assert silent == set(re.findall(r'alertname="(\w+)", alertstate="firing"', " ".join(expected))) == ALERTS


def test_each_rule_links_to_its_own_entry_in_the_runbook():
    links = {name: f"docs/runbook.md#{name.lower()}" for name in re.findall(r"^### (\w+)$", RUNBOOK, re.MULTILINE)}
    assert {rule["alert"]: rule["annotations"]["runbook_url"] for rule in RULES} == links


def refusal_codes(module):
    """The codes that it gives to `Refusal`, directly, through a variable or from a subclass."""
    nodes = list(ast.walk(module))
    assigned = {ast.unparse(node.targets[0]): node.value for node in nodes if isinstance(node, ast.Assign)}
    kinds = {"Refusal", "StoreError"}
    subclasses = [node for node in nodes if isinstance(node, ast.ClassDef) and kinds & {*map(ast.unparse, node.bases)}]
    for scope, callee in [*((module, kind) for kind in kinds), *((each, "super().__init__") for each in subclasses)]:
        for call in ast.walk(scope):
            if isinstance(call, ast.Call) and ast.unparse(call.func) == callee:
                code = assigned.get(ast.unparse(call.args[0]), call.args[0])
                choices = [code.body, code.orelse] if isinstance(code, ast.IfExp) else [code]
                yield from (choice.value for choice in choices if isinstance(choice, ast.Constant))


def test_the_reasons_are_those_that_workers_raise():
    paths = [path for path in (ROOT / "src/coatcheck").rglob("*.py") if path.parent.name != "client"]
    sources = [source for path in paths if "Refusal" in (source := path.read_text())]
    assert {code for source in sources for code in refusal_codes(ast.parse(source))} == REASONS.keys() - {"other"}


def test_the_runbook_has_each_reason():
    assert dict(re.findall(r"^\| `(\w+)` \| (sender|service) \|", RUNBOOK, re.MULTILINE)) == REASONS


def test_the_docs_have_each_metric_with_its_type_and_labels():
    rows = re.findall(r"^\| `(coatcheck_\w+)` \| (\w+) \|(.*?)\|", (ROOT / "docs/monitoring.md").read_text(), re.M)
    documented = {name.removesuffix("_total"): (kind, *re.findall(r"\w+", labels)) for name, kind, labels in rows}
    defined = [each for each in vars(metrics).values() if isinstance(each, MetricWrapperBase)]
    assert documented == {each._name: (each._type, *each._labelnames) for each in defined}
