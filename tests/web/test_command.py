import re

import aiohttp
import pytest

from coatcheck.errors import CoatcheckError
from coatcheck.local.ports import free_port
from coatcheck.local.workers import AdminPage
from coatcheck.settings import load_settings
from coatcheck.web.sessions import hashed


def test_without_a_token_it_refuses_to_start(cli):
    result = cli("admin", "--port", "0")
    [line] = result.stderr.splitlines()
    assert result.returncode == 1
    assert "--new-token" in line


@pytest.mark.parametrize(
    ("tokens", "cause"), [({"A": "hunter2"}, "not the tokens"), ({"A": hashed("x"), "B": hashed("x")}, "share a token")]
)
def test_the_settings_take_one_hash_for_each_administrator(tokens, cause):
    with pytest.raises(CoatcheckError, match=cause) as raised:
        load_settings({f"COATCHECK_ADMIN__TOKENS__{name}": value for name, value in tokens.items()})
    assert "hunter2" not in str(raised.value)


async def test_a_new_token_works_until_it_leaves_the_file_and_no_content_is_logged(cli, stack, tenant, tmp_path):
    made = cli("admin", "--new-token", "Zoë O'Quill")
    token = re.search(r"coatcheck-admin-\w+", made.stderr)[0]
    assert token not in made.stdout
    config = tmp_path / "coatcheck.toml"
    config.write_text(f"[admin.tokens]\n{made.stdout}")
    page = AdminPage(stack.env | {"COATCHECK_CONFIG": str(config)}, tmp_path / "admin.log", free_port())
    try:
        page.child.wait_until(page.is_ready)
        jar = aiohttp.CookieJar(unsafe=True)  # keeps the cookies of an IP address
        async with aiohttp.ClientSession(page.url, cookie_jar=jar, headers={"Origin": page.url}) as http:
            html = await (await http.post("/sign-in", data={"token": token})).text()
            assert "Zoë O&#39;Quill" in html
            form = {"form_token": re.search('name="form_token" value="(.*?)"', html)[1], "text": "Ask Ilka Brandvold"}
            assert "⟦Person#" in await (await http.post(f"/tenants/{tenant}/preview", data=form)).text()
            assert (await http.get("/Brandvold?q=Brandvold")).status == 404

            config.write_text("[admin.tokens")
            assert (await http.get("/")).status == 503
            config.write_text("")
            assert (await http.get("/")).url.path == "/sign-in"
        page.child.terminate()
        page.child.finish()
    finally:
        page.stop()
    log = page.log.read_text()
    assert page.url in log and "signed in" in log
    assert "Brandvold" not in log and token not in log
