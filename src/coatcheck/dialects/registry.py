"""The dialect of each `api`. To add `acme.chat`, define `DIALECT` in `acme/chat.py`, and add the name to `Api`."""

from importlib import import_module
from typing import get_args

from coatcheck.dialects.dialect import Dialect
from coatcheck.messages.envelope import Api

# The names are kept with the messages, so that a client can check a request without loading the detector.
DIALECTS: dict[str, Dialect] = {api: import_module(f"coatcheck.dialects.{api}").DIALECT for api in get_args(Api)}
