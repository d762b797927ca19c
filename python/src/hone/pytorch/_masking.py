"""Hides the secrets among a checkpoint's settings, since more people may read it than may read those."""

from __future__ import annotations

import re
from typing import Any

# The names are those that the server masks.
_SECRET = re.compile(
    r"secret|passw(or)?d|credential|connection_string|(apikey|auth)$"
    r"|^(?!.*((pad|eos|bos|unk|sep|cls|mask|max|min|start|end)_|per_token)).*token$"
    r"|^(?!.*(sort|label|text|input|output|target|metric|group|column|data)_).*_key$"
)
_USER_IN_URL = re.compile(r"(?<=://)[^/\s]+(?=@)")
_VALUE = re.compile(r""""[^"]*"|'[^']*'|[^\s?&;]+""")
_NAME_AND_VALUE = re.compile(rf"(?<![^\s?&;])([^\s?&;=]+)=(?:{_VALUE.pattern})")
_FLAG = re.compile(r"(?<![^\s?&;])(-[^\s?&;=]+)(?:\s+|$)")
_MASK = "********"


def _names_secret(name: object) -> bool:
    return _SECRET.search(str(name).lower().replace("-", "_")) is not None


def _is_secret_flag(word: object) -> bool:
    return isinstance(word, str) and _FLAG.fullmatch(word) is not None and _names_secret(word)


def _masked_text(text: str) -> str:
    """As in s3://user:password@host, NAME=VALUE, --name VALUE and ?name=value&."""
    text = _USER_IN_URL.sub(_MASK, text)
    start = 0
    while flag := _FLAG.search(text, start):
        start = flag.end()
        if _names_secret(flag[1]) and (value := _VALUE.match(text, start)):
            text = text[:start] + _MASK + text[value.end() :]
    return _NAME_AND_VALUE.sub(lambda m: f"{m[1]}={_MASK}" if _names_secret(m[1]) else m[0], text)


def masked(value: Any, is_secret: bool = False) -> Any:
    if isinstance(value, dict):
        return {name: masked(each, is_secret or _names_secret(name)) for name, each in value.items()}
    if isinstance(value, (list, tuple)):
        return [
            masked(each, is_secret or (i > 0 and _is_secret_flag(value[i - 1])))
            for i, each in enumerate(value)
        ]
    if is_secret and value is not None and not isinstance(value, bool):
        return _MASK
    return _masked_text(value) if isinstance(value, str) else value
