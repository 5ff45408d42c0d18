"""Stops a prompt that would go to the wrong provider in a pinned folder.

Written by ccs, and removed with the last pin. Hermes ignores a hook that fails, and it can compress
a conversation before it runs any hook. So this plugin wraps the functions that send text.
"""

from __future__ import annotations

import importlib
import json
import shutil
import subprocess
from pathlib import Path
from typing import Any

from agent.runtime_cwd import resolve_agent_cwd

FOLDER = Path(__file__).parent
STOP_EXIT_CODE = 2
TIMEOUT_SECONDS = 30

refusals: set[str] = set()


def ask_ccs(folder: str | None = None, url: str | None = None) -> str | None:
    """Returns the reason to stop. There is none if ccs cannot be run."""
    try:
        done = subprocess.run(
            json.loads((FOLDER / "command.json").read_text(encoding="utf-8")),
            input=json.dumps({"cwd": folder or str(resolve_agent_cwd()), "url": url}),
            capture_output=True,
            encoding="utf-8",
            timeout=TIMEOUT_SECONDS,
            check=False,
        )
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return None
    return done.stderr.strip() if done.returncode == STOP_EXIT_CODE else None


def check_prompts(module: Any) -> None:
    run = module.run_conversation

    def checked(
        agent: Any,
        user_message: Any,
        system_message: Any = None,
        conversation_history: Any = None,
        *rest: Any,
        **options: Any,
    ) -> Any:
        # An editor gives each session a folder of its own.
        reason = ask_ccs(getattr(agent, "session_cwd", None), agent.base_url or "unknown")
        if reason is None:
            return run(agent, user_message, system_message, conversation_history, *rest, **options)
        refusals.add(reason)
        return {
            "final_response": reason,
            "error": reason,
            "failed": True,
            "completed": False,
            "api_calls": 0,
            "messages": list(conversation_history or []),
        }

    module.run_conversation = checked


def check_side_tasks(module: Any) -> None:
    """Some side tasks run outside a turn, such as the description of an attached picture."""
    resolve = module._resolve_task_provider_model

    def checked(*arguments: Any, **options: Any) -> Any:
        reason = ask_ccs()
        if reason is not None:
            raise RuntimeError(reason)
        return resolve(*arguments, **options)

    module._resolve_task_provider_model = checked


def check_titles(module: Any) -> None:
    """In an editor, Hermes also asks for a title for a prompt that failed."""
    add_title = module.maybe_auto_title

    def checked(
        store: Any,
        session: Any,
        prompt: Any,
        reply: Any,
        *rest: Any,
        **options: Any,
    ) -> None:
        if reply not in refusals:
            add_title(store, session, prompt, reply, *rest, **options)

    module.maybe_auto_title = checked


def register(_: Any) -> None:
    # Python's cache would keep ccs from removing this folder.
    shutil.rmtree(FOLDER / "__pycache__", ignore_errors=True)
    check_prompts(importlib.import_module("agent.conversation_loop"))
    check_side_tasks(importlib.import_module("agent.auxiliary_client"))
    check_titles(importlib.import_module("agent.title_generator"))
