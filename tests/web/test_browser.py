import asyncio
from contextlib import asynccontextmanager

from playwright.async_api import expect

from coatcheck.detect.findings import Tier
from coatcheck.shield.policy.changes import Change
from scripts.browser import chromium
from tests.support.provider import Gate

MARKUP = "</textarea></pre><img src=x onerror=alert(1)><script>alert(1)</script>"

expect.set_options(timeout=30_000)


@asynccontextmanager
async def signed_in(site, tenant, **options):
    """The tenant's page. A script error, a breach of the CSP or a request to another server fails the test."""
    async with chromium() as browser:
        page, faults = await browser.new_page(**options), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda request: request.url.startswith(site.url) or faults.append(request.url))
        await page.goto(f"{site.url}/tenants/{tenant}")
        await page.get_by_label("Token").press_sequentially(f"{site.token}\n")
        await expect(page.locator("h1")).to_have_text(tenant)
        await page.wait_for_load_state()
        yield page
        assert faults == []


async def tab_to(page, name):
    for _ in range(20):
        await page.keyboard.press("Tab")
        if await page.evaluate("document.activeElement.textContent") == name:
            return
    raise AssertionError(f"the keyboard does not reach {name}")


async def test_a_tier_change_by_keyboard_and_its_rebuild_as_it_happens(site, store, client, provider):
    gate = Gate()
    gate.is_open, model = True, provider.model(gate)
    await store.editor.apply(client.tenant, Change(embedding_model=model.name), actor="test")
    texts = ["write to ilka@example.org", "the printer is jammed", "the lift is stuck"]
    await asyncio.gather(*(client.request("memory.put", {"document": text[-5:], "text": text}) for text in texts))
    gate.is_open, calls_before = False, len(model.calls)

    async with signed_in(site, client.tenant) as page:
        await expect(page.locator("#progress")).to_contain_text("Up to date")
        await tab_to(page, "Change to Off…")
        await page.keyboard.press("Enter")
        await expect(page.locator("#cost")).to_contain_text("1 of 3 documents")
        await expect(page.locator(".caution")).to_contain_text("Bank accounts")
        await page.get_by_label("Reason").fill("a search trial")
        await tab_to(page, "Change to Off")
        await page.keyboard.press("Enter")

        await expect(page.locator(".tier.current h3")).to_have_text("Off")
        await expect(page.locator("#trail")).to_contain_text(
            f"{site.actor} changed the tier from Identities and values to Off. a search trial"
        )
        await expect(page.locator("#progress")).to_contain_text("2 of 3 documents")
        gate.is_open = True
        await expect(page.locator("#progress")).to_contain_text("Up to date")
        await expect(page.locator("#trail")).to_contain_text("finished rebuilding the index of 3 documents")
        assert [call.body["input"] for call in model.calls[calls_before:]] == [texts[:1]]

        site.tokens = {}
        await expect(page.locator("h1")).to_have_text("Sign in")


async def test_on_a_dark_phone_users_text_stays_text_and_fits(site, store, tenant):
    change = Change(data_map={MARKUP: {"fields": {MARKUP: "classified"}}}, embedding_model=MARKUP)
    await store.editor.apply(tenant, change, actor=MARKUP, reason=MARKUP)
    async with signed_in(site, tenant, viewport={"width": 340, "height": 700}, color_scheme="dark") as page:
        await page.locator("#text").fill(f"{MARKUP} Ask Ilka Brandvold {'x' * 200}")
        await page.keyboard.press("Control+Enter")
        await expect(page.locator(".view .handle")).to_have_count(3)
        for part in (".view.current", "#fields", "#trail"):
            await expect(page.locator(part)).to_contain_text(MARKUP)
        assert await page.locator("main img, main script").count() == 0
        assert await page.evaluate("document.documentElement.scrollWidth") == 340
        assert await page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(21, 24, 26)"

        await page.get_by_role("button", name="Try a record").click()
        await expect(page.locator(".view.current")).to_contain_text("⟦Serial#")
        assert "PF3K9Z2Q" in await page.locator("#text").input_value()

        await store.editor.apply(tenant, Change(), tier=Tier.OFF, actor="someone else")
        await expect(page.locator(".current h3")).to_have_text(["Off", "Off"])
        await expect(page.locator("#fields")).to_contain_text("Only scanned")

        await page.route("**/live", lambda route: route.abort())
        await expect(page.locator("#stale")).to_contain_text("may be out of date")


async def test_the_preview_works_without_javascript(site, tenant):
    async with signed_in(site, tenant, java_script_enabled=False) as page:
        text = f"\n{MARKUP} Ask Ilka Brandvold"
        await page.locator("#text").fill(text)
        await page.get_by_role("button", name="Preview").press("Enter")
        await expect(page.locator(".view .handle")).to_have_count(3)
        assert await page.locator("#text").input_value() == text
