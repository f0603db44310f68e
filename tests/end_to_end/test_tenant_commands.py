import json

from coatcheck.imports.results import MAX_FILE_BYTES
from tests.support.pipeline import run_cli

PEOPLE = "\ufeffID;Name;E-Mail\r\n7;Brandvold, Ilka;ilka@acme.example\r\n"


def test_what_is_loaded_is_shown(cli, tenant):
    def run(command, *arguments, input=None):
        done = cli("tenant", command, tenant, *arguments, input=input)
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert "people: 1 added" in run("load-directory", "-", "--reason", "onboarding", input=PEOPLE)
    run("load", "-", input='vocabulary = ["Old"]\nhidden_terms = ["Falcon"]\ninternal_tools = ["search"]')
    assert "2 added, 1 removed" in run("load-vocabulary", "-", "--replace", input="Service Desk\nIn Progress\n")
    assert "1 added, 0 removed" in run("load-hidden-terms", "-", input="Osprey\n")
    assert "1 table changed" in run("load-data-map", "-", input="table,field,class\nhr,passport,identifier\n")
    assert "none -> DE, GB" in run("set", "--region", "de,gb", "--no-internal-tools", "--no-list-originals")
    expected = {
        "people": 1,
        "vocabulary": 2,
        "hidden_terms": 2,
        "data_map": {"hr": {"kind": "work", "fields": {"passport": "identifier"}}},
        "internal_tools": [],
        "list_originals": False,
    }
    shown = json.loads(run("show"))
    assert {name: shown[name] for name in expected} == expected


async def test_a_failed_load_changes_nothing(cli, store, tenant):
    failed = cli("tenant", "load-directory", tenant, "-", input=PEOPLE + "8;Jan Berg\r\n")
    assert failed.returncode == 1
    assert failed.stderr == "coatcheck: standard input: row 3: has 2 cells, but the header has 3\n"
    assert (await store.mask_lists.sizes(tenant))["people"] == 0


def test_a_dry_run_needs_no_server_and_prints_only_text():
    people = PEOPLE + "8;Zoë\x1b[2J Berg;\r\n"
    done = run_cli({"PYTHONIOENCODING": "ascii"}, "tenant", "load-directory", "acme", "-", "--dry-run", input=people)
    assert "7 | Ilka Brandvold | - | ilka@acme.example" in done.stdout
    assert "\x1b" not in done.stdout


def test_a_file_that_is_too_large_is_not_read(tmp_path):
    with (tmp_path / "people.csv").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    assert "larger than 100 MB" in run_cli({}, "tenant", "load-directory", "acme", file.name, "--dry-run").stderr
