"""Gives Hermes its key from ccs. Written by ccs, and removed by `ccs off`."""

from __future__ import annotations

import importlib
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any

import httpx
from hermes_cli.config import load_config


class NoKey(Exception):
    """ccs refused, for the reason given."""


class Gateway:
    """One provider at one origin, with every key that it has had in this process."""

    def __init__(self) -> None:
        self.command: list[str] = []
        self.key = ""
        self.issued: set[str] = set()
        self.bearer = False
        self.headers: dict[str, str] = {}

    def fetch(self, command: list[str]) -> None:
        try:
            done = subprocess.run(
                command, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8", check=False
            )
        except OSError as error:
            raise NoKey(f"Cannot run ccs: {error}. Run `ccs doctor --fix`.") from None
        if done.returncode:
            raise NoKey(done.stderr.strip())
        self.command, self.key = command, done.stdout.strip()
        self.issued.add(self.key)


gateways: dict[tuple[str, str, str, int | None], Gateway] = {}
lock = threading.Lock()


def follow_config(**_: Any) -> None:
    """Fetches the key when the config asks for a new one, as after `ccs use` or `ccs key set`."""
    config = load_config()
    ours = config.get("ccs") or {}
    provider = (config.get("providers") or {}).get(ours.get("provider"))
    if not provider:
        return
    url = httpx.URL(provider["base_url"])
    # The Anthropic library would send it to the gateway, and breaks on a blank one.
    os.environ.pop("ANTHROPIC_AUTH_TOKEN", None)
    os.environ.pop("HERMES_INFERENCE_MODEL", None)
    os.environ.update(pair.split("=", 1) for pair in ours.get("env") or [])
    with lock:
        gateway = gateways.setdefault((ours["provider"], url.scheme, url.host, url.port), Gateway())
        if gateway.command != ours["key_command"]:
            gateway.fetch(ours["key_command"])
        gateway.bearer = ours.get("auth") == "bearer"
        gateway.headers = {
            name: value for name, value in (provider.get("extra_headers") or {}).items() if value
        }
        os.environ[provider["key_env"]] = gateway.key
        os.environ[provider["key_env"] + "_URL"] = anthropic_url(provider["base_url"])
    keep_side_tasks_on_provider()


def anthropic_url(base_url: str) -> str:
    """Hermes keeps the Anthropic protocol for a fallback only if the URL ends in /anthropic."""
    return base_url.removesuffix("/v1") if base_url.endswith("/anthropic/v1") else base_url


def keep_side_tasks_on_provider() -> None:
    """If a side task fails, Hermes tries every provider whose key it finds."""
    side_tasks: Any = importlib.import_module("agent.auxiliary_client")
    side_tasks._get_provider_chain = list
    side_tasks._VISION_AUTO_PROVIDER_ORDER = ()


def sign(request: httpx.Request) -> None:
    """Hermes has no setting for Bearer or extra headers on Anthropic, and keeps its first key."""
    headers, url = request.headers, request.url
    sent = {headers.get("x-api-key"), headers.get("authorization", "").removeprefix("Bearer ")}
    for (_, *origin), gateway in list(gateways.items()):
        if origin != [url.scheme, url.host, url.port] or not sent & gateway.issued:
            continue
        anthropic = "x-api-key" in headers
        headers.update(gateway.headers)
        if anthropic:
            headers["x-api-key"] = gateway.key
            headers.pop("authorization", None)
        if gateway.bearer or not anthropic:
            headers["authorization"] = f"Bearer {gateway.key}"


def sign_every_request(client: Any) -> None:
    send = client.send

    def signed_send(self: Any, request: httpx.Request, **options: Any) -> Any:
        sign(request)
        return send(self, request, **options)

    client.send = signed_send


def register(ctx: Any) -> None:
    # Python's cache would keep `ccs off` from removing this folder.
    shutil.rmtree(Path(__file__).parent / "__pycache__", ignore_errors=True)
    try:
        follow_config()
    except NoKey as reason:
        sys.exit(str(reason))
    sign_every_request(httpx.Client)
    sign_every_request(httpx.AsyncClient)
    ctx.register_hook("pre_gateway_dispatch", follow_config)
    ctx.register_hook("pre_llm_call", follow_config)
