"""Renders the templates as responses. Every value that they are given is escaped."""

import re
from typing import Any

from aiohttp import web
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from coatcheck.detect.text.handle_form import HANDLE, WITHHELD
from coatcheck.phrasing import count_of
from coatcheck.web import wording
from coatcheck.web.sessions import Session

SESSION = web.RequestKey("session", Session)

_MASKED = re.compile(f"{HANDLE.pattern}|{WITHHELD}")


def highlighted(text: str) -> Markup:
    def marked(found: re.Match[str]) -> str:
        return f'<mark class="{"withheld" if found[0] == WITHHELD else "handle"}">{found[0]}</mark>'

    return Markup(_MASKED.sub(marked, escape(text)))


_templates = Environment(
    loader=PackageLoader("coatcheck.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals |= {"TIERS": wording.TIERS}
_templates.filters |= {"count_of": count_of, "number": "{:,}".format, "duration": wording.duration}


def page(request: web.Request, template: str, *, status: int = 200, **values: Any) -> web.Response:
    html = _templates.get_template(f"{template}.html").render(session=request.get(SESSION), **values)
    return web.Response(text=html, status=status, content_type="text/html")


def redirect(path: str) -> web.Response:
    return web.Response(status=303, headers={"Location": path})


class Problem(Exception):
    """Ends a request with a page that says what is wrong."""

    def __init__(self, status: int, title: str, advice: str) -> None:
        super().__init__(title)
        self.status = status
        self.title = title
        self.advice = advice
