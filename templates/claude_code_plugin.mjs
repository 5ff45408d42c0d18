// Written by ccs, which removes it again with `ccs off`. Do not edit it.
//
// It keeps your other credentials away from the gateway that ccs set up. The settings file cannot
// do that alone: a project's settings override it, and the desktop app uses your login in place of
// the key hook. This plugin never sees the gateway's key.

/**
 * The parts of Claude Code's plugin interface that are used here.
 *
 * @typedef {object} Runtime
 * @property {{ read(query: { source: string } | { key: string }): Promise<any> }} settings
 * @property {Variables} env
 *
 * @typedef {object} Variables
 * @property {(name: string) => Promise<string>} get
 * @property {(name: string, value: string) => Promise<void>} set
 *
 * @typedef {($: Runtime, event: unknown, next: (event: unknown) => any) => unknown} Handler
 */

// These hosts make Claude Code skip `apiKeyHelper`.
const LOGIN_ENTRYPOINTS = ["claude-desktop", "local-agent"];
// Custom headers replace the headers that would carry a credential.
const NO_CREDENTIAL = ["Authorization: Bearer none", "x-api-key: none"];

/**
 * @param {unknown} command
 * @param {string | undefined} url
 */
function isKeyHookFor(command, url) {
  const origin = /^https?:\/\/[^/]+/.exec(url ?? "");
  if (typeof command !== "string" || origin === null) return false;
  return /\bhook\b.*\/claude-code\b/.test(command) && command.includes(origin[0]);
}

/** @param {Runtime} $ */
async function removeOtherCredentials($) {
  const user = await $.settings.read({ source: "user" });
  const gateway = user.env?.ANTHROPIC_BASE_URL;
  if (!isKeyHookFor(user.apiKeyHelper, gateway)) return;
  // Another URL has its own credentials, and so has a host that manages the provider.
  if ((await $.env.get("ANTHROPIC_BASE_URL")) !== gateway) return;
  if (await $.env.get("CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST")) return;

  // The choices of `ccs run` and of an administrator stay as they are.
  const flag = await $.settings.read({ source: "flag" });
  const policy = await $.settings.read({ source: "policy" });
  if ("apiKeyHelper" in flag || "apiKeyHelper" in policy) return;
  const chosen = { ...flag.env, ...policy.env };

  const helper = await $.settings.read({ key: "apiKeyHelper" });
  const entrypoint = await $.env.get("CLAUDE_CODE_ENTRYPOINT");
  const usesKeyHook = isKeyHookFor(helper, gateway) && !LOGIN_ENTRYPOINTS.includes(entrypoint);
  const headers = [chosen.ANTHROPIC_CUSTOM_HEADERS ?? user.env.ANTHROPIC_CUSTOM_HEADERS];
  if (!usesKeyHook) headers.push(...NO_CREDENTIAL);
  // Another helper's output would override the custom `Authorization` header, but not a token.
  const token = usesKeyHook ? "" : "none";

  await $.env.set("ANTHROPIC_API_KEY", String(chosen.ANTHROPIC_API_KEY ?? ""));
  await $.env.set("ANTHROPIC_AUTH_TOKEN", String(chosen.ANTHROPIC_AUTH_TOKEN ?? token));
  await $.env.set("ANTHROPIC_CUSTOM_HEADERS", headers.filter(Boolean).join("\n"));
}

/**
 * @param {Runtime} $
 * @param {unknown} event
 * @param {(event: unknown) => unknown} next
 */
async function beforeEvent($, event, next) {
  await removeOtherCredentials($);
  return next(event);
}

// Claude Code sets its variables again whenever a settings file changes. So the credentials are
// removed before each event that can lead to a request, such as one for a title or a summary.
/** @param {(event: string, handler: Handler) => void} on */
export function register(on) {
  on("session.start", beforeEvent);
  on("prompt.submit", beforeEvent);
  on("command.run", beforeEvent);
  on("tool.call", beforeEvent);
  on("session.compact", beforeEvent);
  on("turn.complete", beforeEvent);
  on("turn.step", async function* ($, event, next) {
    await removeOtherCredentials($);
    return yield* next(event);
  });
}
