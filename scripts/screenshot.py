"""Writes docs/data-map.png, from a scratch stack with invented data: `python -m scripts.screenshot`."""

import asyncio
import tempfile
from pathlib import Path

from coatcheck import Client
from coatcheck.local.stack import LocalStack
from coatcheck.memory.store import IndexedStore
from coatcheck.shield.policy.changes import Change
from scripts.browser import chromium

PICTURE = Path(__file__).parents[1] / "docs" / "data-map.png"
ACME = {
    "people": [
        {"id": "1001", "names": ["Ilka Brandvold"], "usernames": ["ibrandvold"], "emails": ["ilka@acme.example"]},
        {"id": "1002", "names": ["Jan Berg"], "usernames": ["jberg"], "emails": ["jan@acme.example"]},
    ],
    "hidden_terms": ["Project Osprey"],
    "data_map": {"incident": {"fields": {"caller_id": "person", "passport": "identifier"}}},
}
TICKET = (
    "Ilka Brandvold (ilka@acme.example) cannot reach Project Osprey from 10.20.4.17. "
    "Her password is Tr0ub4dor&3. Call back on +49 30 901820."
)


async def fill(stack):
    async with IndexedStore.open(stack.settings) as store:
        await store.tenants.create("acme", actor="developer")
        await store.editor.apply("acme", Change.model_validate(ACME), actor="developer", reason="weekly export")
    async with Client("acme", settings=stack.settings) as client:
        await client.request("memory.put", {"document": "INC1", "text": TICKET})


async def shoot(stack):
    await fill(stack)
    async with chromium() as browser:
        page = await browser.new_page(viewport={"width": 1080, "height": 900})
        await page.goto(f"{stack.admin.url}/tenants/acme")
        await page.get_by_label("Token").fill(stack.directory.admin_token())
        await page.keyboard.press("Enter")
        await page.locator("#text").fill(TICKET)
        await page.get_by_role("button", name="Preview").click()
        await page.locator(".view").first.wait_for()
        await page.locator("h1").click()
        box = await page.locator("#views").bounding_box()
        bottom = await page.evaluate("scrollY") + box["y"] + box["height"] + 24
        await page.screenshot(path=PICTURE, full_page=True, clip={"x": 0, "y": 0, "width": 1080, "height": bottom})


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory, LocalStack(directory, admin=True) as stack:
        asyncio.run(shoot(stack))
