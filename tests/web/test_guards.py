import gzip
import socket

import pytest
from pydantic import SecretStr

from coatcheck.web.sessions import MAX_FAILURES, hashed, new_token

FORM = {"Content-Type": "application/x-www-form-urlencoded"}


async def test_only_the_sign_in_its_assets_and_the_health_check_are_open(open_site, tenant):
    site = await open_site()
    for path in ("", "/live", "/preview", "/tier?to=off"):
        response = await site.get(f"/tenants/{tenant}{path}")
        assert (response.status, response.headers["Location"]) == (303, f"/sign-in?next=/tenants/{tenant}")
    for path in (f"/tenants/{tenant}/preview", f"/tenants/{tenant}/tier", "/sign-out"):
        response = await site.post(path, text="Ilka Brandvold", to="off", reason="x")
        assert (response.status, response.html) == (303, "")
    statuses = [(await site.get(path)).status for path in ("/", "/sign-in", "/static/page.css", "/healthz")]
    assert statuses == [303, 200, 200, 200]
    assert (await site.get("/static/..%2Ftokens.py")).status == 404


async def test_the_token_names_the_actor_and_signing_out_ends_the_session(open_site, store):
    site = await open_site()
    for wrong in ("", new_token(), hashed(site.token), "ü"):
        assert (await site.sign_in(token=wrong)).status == 403
    [cookie] = (await site.sign_in(token=f" {site.token}\n")).cookies.values()
    assert (cookie["httponly"], cookie["samesite"]) == (True, "Strict")
    assert site.actor in (await site.get("/")).words
    await site.post("/sign-out")
    assert (await site.get("/")).status == 303


async def test_signing_in_leads_only_to_our_own_pages(site):
    for wanted, reached in [("/tenants/acme/tier", "/tenants/acme"), ("//a.example", "/"), ("https://a.example", "/")]:
        assert (await site.sign_in(next=wanted)).headers["Location"] == reached


async def test_after_five_failures_even_the_right_token_waits(open_site, store):
    site = await open_site()
    for _ in range(MAX_FAILURES):
        assert (await site.sign_in(token="guess")).status == 403
    response = await site.sign_in()
    assert (response.status, response.headers["Retry-After"], dict(response.cookies)) == (429, "60", {})
    site.now += 60
    assert (await site.sign_in()).status == 303


async def test_a_session_ends_when_idle_and_an_open_tab_does_not_prevent_that(site, tenant):
    site.now += 29 * 60
    assert (await site.get(f"/tenants/{tenant}/live")).status == 200
    site.now += 2 * 60
    assert (await site.get("/")).status == 303


async def test_a_busy_session_ends_after_eight_hours(site):
    statuses = []
    for _ in range(17):
        site.now += 29 * 60
        statuses.append((await site.get("/")).status)
    assert statuses == [200] * 16 + [303]


async def test_a_session_ends_when_its_token_is_replaced(site):
    site.tokens = {site.actor: hashed(new_token())}
    assert (await site.get("/")).status == 303


async def test_a_form_needs_our_origin_and_its_sessions_token(site, store, tenant):
    path = f"/tenants/{tenant}/tier"
    earlier_token = site.form["form_token"]
    await site.sign_in()
    form = (await site.get(f"{path}?to=off")).hidden | {"reason": "why not"}
    for origin in (None, "null", "https://elsewhere.example", "http://127.0.0.1:1", site.url + ".example"):
        assert (await site.post(path, {"Origin": origin}, **form)).status == 403
        assert (await site.post("/sign-in", {"Origin": origin}, token=site.token)).status == 403
    for token in ("", "ü", earlier_token):
        assert (await site.post(path, **form | {"form_token": token})).status == 403
    assert (await store.tenants.get(tenant)).policy.tier == "identities_and_values"


async def test_a_name_that_is_not_ours_gets_no_page(site):
    for host in ("rebound.example", "localhost.rebound.example", "a@localhost", "localhost:x", "[", ""):
        assert (await site.get("/sign-in", {"Host": host})).status in (400, 421), host
    for host in ("localhost:9000", "[::1]:9000"):
        assert (await site.get("/sign-in", {"Host": host})).status == 200
    assert (await site.get("/healthz", {"Host": "10.0.0.7"})).status == 200


async def test_behind_a_tls_proxy_the_cookie_is_secure(open_site, store):
    site = await open_site(admin={"url": "https://map.example"})
    assert (await site.sign_in({"Host": "map.example", "Origin": "http://map.example"})).status == 403
    proxied = {"Host": "map.example", "Origin": "https://map.example"}
    [(name, cookie)] = (await site.sign_in(proxied)).cookies.items()
    assert name.startswith("__Host-") and cookie["secure"]
    assert (await site.get("/", proxied)).status == 200
    assert (await site.get("/", {"Host": "map.example:443"})).status == 200


async def test_no_response_may_be_framed_cached_or_run_inline_script(site, tenant):
    for path in ("/", f"/tenants/{tenant}", "/tenants/nobody", "/tenants/a:b", "/nothing", "/static/page.js"):
        headers = (await site.get(path)).headers
        policy = headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
        assert (headers["Cache-Control"], headers["X-Content-Type-Options"]) == ("no-store", "nosniff")


@pytest.mark.parametrize(
    ("path", "body", "headers", "status"),
    [
        ("/sign-in", b"token=" + b"x" * 20_000, FORM, 413),
        ("/tenants/acme/preview", b"text=" + b"x" * 700_000, FORM, 413),
        ("/sign-in", b"token=%ff", FORM, 400),
        ("/sign-in", b"a=1&" * 50, FORM, 400),
        ("/sign-in", gzip.compress(b"token=" + b"x" * 2**20), FORM | {"Content-Encoding": "gzip"}, 400),
        ("/sign-in", b"{}", {"Content-Type": "application/json"}, 400),
    ],
    ids=["long token", "long text", "not UTF-8", "many fields", "compressed", "JSON"],
)
async def test_a_body_that_no_form_of_ours_sends_is_refused(site, path, body, headers, status):
    assert (await site.request("POST", path, headers, data=body)).status == status


@pytest.fixture
def silent_port():
    """Ours, and nothing listens on it."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


async def test_without_redis_the_page_says_so(open_site, stack, silent_port):
    url = SecretStr(f"redis://:hush@127.0.0.1:{silent_port}")
    site = await open_site(redis=stack.settings.redis.model_copy(update={"url": url}))
    await site.sign_in()
    response = await site.get("/")
    assert response.status == 503
    assert "Redis is away" in response.words and "hush" not in response.html
    assert (await site.get("/healthz")).status == 200


async def test_without_kafka_the_page_serves_and_a_change_says_so(open_site, stack, tenant, silent_port):
    site = await open_site(kafka=stack.settings.kafka.model_copy(update={"servers": f"127.0.0.1:{silent_port}"}))
    await site.sign_in()
    path = f"/tenants/{tenant}/tier"
    response = await site.post(path, **(await site.get(f"{path}?to=identities")).hidden)
    assert response.status == 503
    assert "Cannot connect to Kafka" in response.words
    assert (await site.get(f"/tenants/{tenant}")).status == 200
