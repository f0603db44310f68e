import pytest

from coatcheck.store.redis.errors import CommandFailed
from coatcheck.store.redis.scripts import Script


@pytest.fixture
def script(tmp_path):
    (tmp_path / "lua").mkdir()
    (tmp_path / "lua/greeting.lua").write_text("local greeting = $GREETING\n")
    (tmp_path / "lua/greet.lua").write_text("#!lua flags=allow-oom\n-- include greeting\nreturn greeting .. ARGV[1]\n")
    return lambda **constants: Script(tmp_path / "module.py", "greet", **constants)


async def test_a_script_runs_in_each_way_on_a_server_that_has_forgotten_it(store, script):
    greet = script(GREETING='"Hi" ')
    await store.redis.script_flush()
    assert await greet.run(store.redis, "a") == b'"Hi" a'
    await store.redis.script_flush()
    assert await greet.run_each(store.redis, [["a"], ["b"]]) == [b'"Hi" a', b'"Hi" b']
    await store.redis.script_flush()
    greet.queue(transaction := store.redis.pipeline(), "a")
    assert await transaction.execute() == [b'"Hi" a']


def test_a_missing_constant_fails_when_the_script_is_read(script):
    with pytest.raises(KeyError, match="GREETING"):
        script()


async def test_no_error_quotes_its_command(store):
    for command in (store.redis.execute_command("Ilka"), store.redis.pipeline().execute_command("Ilka").execute()):
        with pytest.raises(CommandFailed) as raised:
            await command
        assert "Ilka" not in str(raised.value)
