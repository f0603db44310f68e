"""A later release, whose only change is one more line in `Policy`, working beside this one."""

import json
import shutil
from pathlib import Path

import pytest

import coatcheck
from coatcheck.errors import Refusal
from coatcheck.shield.policy.policy import Policy
from tests.support.pipeline import run_cli, unique

CODE_NAMES = "code_names: Annotated[tuple[str, ...], Traits(Alters.{}, Audit.COUNTED)] = ()"


@pytest.fixture
def release_with(stack, tmp_path):
    def release(field):
        package = shutil.copytree(Path(coatcheck.__file__).parent, tmp_path / "coatcheck")
        policy = package / "shield/policy/policy.py"
        policy.write_text(policy.read_text().replace("    tier: ", f"    {field}\n    tier: ", 1))
        env = stack.env | {"PYTHONPATH": str(tmp_path)}
        return lambda *arguments, input=None: run_cli(env, "tenant", *arguments, input=input)

    return release


@pytest.mark.parametrize(("alters", "generation", "epoch"), [("DOCUMENTS", 0, 1), ("QUERIES", 1, 1)])
async def test_a_new_field_is_changed_audited_and_rebuilt_as_it_declares(
    store, release_with, alters, generation, epoch
):
    later, name = release_with(CODE_NAMES.format(alters)), unique("t")
    assert later("create", name).returncode == 0
    assert (await store.tenants.get(name)).policy == Policy()

    assert later("load", name, "-", input='{"code_names": ["Osprey"]}').returncode == 0
    event = (await store.pending.recent_changes(name))[0].model_dump_json()
    assert '"code_names":{"added":1,"removed":0}' in event and "Osprey" not in event
    assert json.loads(later("show", name).stdout)["code_names"] == 1
    index = await store.rebuilds.status(name)
    assert (index.generation, index.epoch) == (generation, epoch)
    with pytest.raises(Refusal, match="of a later release"):
        await store.tenants.get(name)

    assert later("load", name, "-", input='{"code_names": []}').returncode == 0
    assert (await store.tenants.get(name)).policy == Policy()


def test_a_field_without_traits_fails_at_import(release_with):
    assert "Policy.code_names must declare its Traits" in release_with("code_names: str = ''")("list").stderr


def test_the_first_fields_are_stored_even_at_their_defaults():
    assert json.loads(Policy().to_stored()) == {
        "tier": "identities_and_values",
        "locale": "en",
        "phone_regions": [],
        "internal_tools": [],
        "list_originals": True,
        "allow_attachments": False,
        "embedding_provider": "default",
        "embedding_model": "text-embedding-3-small",
        "hidden_terms": [],
        "data_map": {},
    }
