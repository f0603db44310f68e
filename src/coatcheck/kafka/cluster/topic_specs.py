"""How each topic should be: `topics/topics.toml`, and over it the operator's `kafka.topics`."""

import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path

from pydantic import BaseModel

from coatcheck.errors import CoatcheckError
from coatcheck.messages.envelope import REPLY_TOPIC
from coatcheck.messages.topics import RESPONSES
from coatcheck.settings import TopicSettings

_ALL = "*"


class TopicSpec(BaseModel):
    partitions: int
    config: dict[str, str | int]
    formerly: dict[str, str | int] = {}
    """Values that an earlier release set."""
    clear: bool = False
    """Its records hold text that is not masked."""
    readers: list[str]
    writers: list[str]
    chosen: TopicSettings = TopicSettings()
    """What the operator has written under `kafka.topics`."""

    def defaults(self) -> dict[str, str]:
        """What holds unless the operator has set another value on the topic."""
        decided = {*self.chosen.omit, *self.chosen.config}
        return {key: str(value) for key, value in self.config.items() if key not in decided}

    def changes(self, own: Mapping[str, str]) -> dict[str, str]:
        """What to set on a topic that has the settings `own`."""
        defaults = self.defaults()
        unset = defaults.keys() - own.keys()
        former = {key for key in defaults if key in self.formerly and own.get(key) == str(self.formerly[key])}
        # A release leaves all of its values. If only some are there, and no key is unset, they were set by hand.
        if not unset and former != defaults.keys() & self.formerly.keys():
            former = set()
        wanted = {key: value for key, value in defaults.items() if key in unset | former} | self.chosen.config
        return {key: value for key, value in wanted.items() if own.get(key) != value}

    def set_by_hand(self, own: Mapping[str, str]) -> dict[str, str]:
        after = {**own, **self.changes(own)}
        return {key: after[key] for key, value in self.defaults().items() if after[key] != value}

    def least_partitions(self, own: Mapping[str, str]) -> int:
        """A topic that has none of our settings was made by the broker, so nobody chose its number of partitions."""
        return self.chosen.partitions or (1 if own.keys() & self.config.keys() else self.partitions)


def topic_specs(
    reply_topics: Iterable[str] = (), overrides: Mapping[str, TopicSettings] | None = None
) -> dict[str, TopicSpec]:
    package = Path(__file__).parents[2]
    # A wheel carries the folder inside the package; a checkout has it at the top.
    folder = package / "topics" if (package / "topics").is_dir() else package.parents[1] / "topics"
    written = tomllib.loads((folder / "topics.toml").read_text(encoding="utf-8"))
    own = {name: TopicSpec.model_validate(spec) for name, spec in written.items()}
    overrides = overrides or {}
    specs = {name: _overridden(spec, name, [_ALL], overrides) for name, spec in own.items()}
    for name in [*reply_topics, *(name for name in overrides if name != _ALL)]:
        if name in specs:
            continue
        if REPLY_TOPIC.fullmatch(name):
            specs[name] = _overridden(own[RESPONSES], name, [_ALL, RESPONSES], overrides)
        elif name in overrides:
            raise CoatcheckError(f'setting kafka.topics: {name} is no topic of ours; write a name as "{RESPONSES}"')
        else:
            raise CoatcheckError(f"a reply topic is named {RESPONSES}.NAME, in letters, digits, dots and dashes")
    return specs


def _overridden(spec: TopicSpec, name: str, groups: list[str], overrides: Mapping[str, TopicSettings]) -> TopicSpec:
    """What is said of the topic itself wins over what is said of the `groups` that it is in."""
    chosen = TopicSettings()
    for layer in (overrides[each] for each in (*groups, name) if each in overrides):
        config = {key: value for key, value in (chosen.config | layer.config).items() if key not in layer.omit}
        chosen = TopicSettings(
            partitions=layer.partitions or chosen.partitions,
            replicas=layer.replicas or chosen.replicas,
            config=config,
            omit=chosen.omit + layer.omit,
        )
    if spec.partitions == 1:
        if name in overrides and (overrides[name].partitions or 1) > 1:
            raise CoatcheckError(f"setting kafka.topics: {name} has one partition, which keeps its messages in order")
        chosen = chosen.model_copy(update={"partitions": None})
    return spec.model_copy(update={"chosen": chosen, "partitions": chosen.partitions or spec.partitions})
