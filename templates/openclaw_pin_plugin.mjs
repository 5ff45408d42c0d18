// Stops a prompt that would go to the wrong provider in a pinned folder.
// Written by ccs, and removed by the last `ccs unpin` or by `ccs off`.
import { spawnSync } from "node:child_process";
import { writeSync } from "node:fs";
import { homedir } from "node:os";
import { resolve } from "node:path";
import { parseArgs } from "node:util";
import { isMainThread } from "node:worker_threads";

const STOP_EXIT_CODE = 2;
const TIMEOUT_MS = 10_000;
const PROMPT_COMMANDS = ["agent", "infer", "chat", "terminal", "tui"];
// This turns off the paste and keyboard modes of `openclaw chat`, and shows the cursor again.
const RESET_TERMINAL = "\x1b[?2004l\x1b[<u\x1b[?25h";

/**
 * @typedef {{ agentId?: string, workspaceDir?: string }} Turn
 * @typedef {{ defaults?: { cwd?: string }, entries?: Record<string, { cwd?: string }> }} Agents
 * @typedef {object} Api
 * @property {{ agents?: Agents }} config
 * @property {{ command: string[] }} pluginConfig
 * @property {(name: string, handler: (event: unknown, turn: Turn) => object) => void} on
 */

/**
 * Why ccs stops prompts in this folder. If ccs is missing or fails, nothing is stopped.
 * @param {string[]} command
 * @param {string} cwd
 */
function reasonToStop([program, ...args], cwd) {
  const input = JSON.stringify({ cwd });
  const result = spawnSync(program, args, { input, encoding: "utf8", timeout: TIMEOUT_MS });
  return result.status === STOP_EXIT_CODE ? result.stderr.trim() : undefined;
}

/** The folder of a command that sends prompts. The gateway service has none. */
function commandFolder() {
  const { values, positionals } = parseArgs({
    options: {
      cwd: { type: "string" },
      profile: { type: "string" },
      "log-level": { type: "string" },
    },
    strict: false,
  });
  if (!isMainThread || !PROMPT_COMMANDS.includes(positionals[0])) return undefined;
  return resolve(typeof values.cwd === "string" ? values.cwd : ".");
}

/**
 * The folder in which the tools of a turn work.
 * @param {Agents | undefined} agents
 * @param {Turn} turn
 */
function turnFolder(agents, turn) {
  const configured = agents?.entries?.[turn.agentId ?? ""]?.cwd ?? agents?.defaults?.cwd;
  return configured?.replace(/^~/, homedir) ?? turn.workspaceDir;
}

export default {
  id: "ccs-pin",
  /** @param {Api} api */
  register(api) {
    const { command } = api.pluginConfig;
    const folder = commandFolder();

    // `agent exec` loads plugins but runs no hooks, so the process has to end here.
    const reason = folder && reasonToStop(command, folder);
    if (reason) {
      if (process.stdin.isRaw) writeSync(process.stdout.fd, RESET_TERMINAL);
      writeSync(process.stderr.fd, `${reason}\n`);
      process.exit(1);
    }

    api.on("before_agent_run", (_event, turn) => {
      for (const cwd of [folder, turnFolder(api.config.agents, turn)]) {
        const message = cwd && reasonToStop(command, cwd);
        if (message) return { outcome: "block", reason: "pinned folder", message };
      }
      return { outcome: "pass" };
    });
  },
};
