// Gives OpenCode its key from ccs, and keeps its agents on the provider.
// Written by ccs, and removed by `ccs off`. ccs appends the constant `setup`.
import { execFile } from "node:child_process";

const KEY_HEADERS = ["authorization", "x-api-key", "x-goog-api-key"];

/** @returns {Promise<string>} */
function fetchKey() {
  const [program, ...args] = setup.command;
  return new Promise((resolve, reject) => {
    execFile(program, args, (error, stdout, stderr) => {
      if (error) reject(new Error(stderr.trim() || "Cannot run ccs. Run `ccs doctor --fix`."));
      else resolve(stdout.trim());
    });
  });
}

/** @type {string | undefined} */
let key;

/**
 * The config has only a placeholder. This adds the key, but only for the provider's own origin.
 * @param {string | URL} url
 * @param {RequestInit} init
 * @returns {Promise<Response>}
 */
async function send(url, init) {
  const origin = new URL(url).origin;
  if (origin !== setup.origin) {
    throw new Error(
      `ccs did not give out the key. It is for ${setup.origin}, ` +
        `but a config sends OpenCode to ${origin}.`,
    );
  }
  const attempt = async () => {
    key ??= await fetchKey();
    const headers = new Headers(init.headers);
    for (const name of KEY_HEADERS.filter((name) => headers.has(name))) {
      headers.set(name, name === "authorization" ? `Bearer ${key}` : key);
    }
    return fetch(url, { ...init, headers, redirect: "manual" });
  };
  const response = await attempt();
  if (response.status !== 401) return response;
  const refused = key;
  key = await fetchKey();
  return key === refused ? response : attempt();
}

/**
 * @typedef {object} Config
 * @property {string} [model]
 * @property {string} [small_model]
 * @property {Record<string, { model?: string }>} [agent]
 * @property {Record<string, { model?: string }>} [command]
 * @property {Record<string, { options?: Record<string, unknown> }>} [provider]
 */

/** @param {string | undefined} model */
function isOwnModel(model) {
  return model?.startsWith(`${setup.provider}/`);
}

/**
 * These models can come from files that ccs does not edit, such as an agent's Markdown file.
 * @param {Config} config
 */
function removeOtherModels(config) {
  if (!isOwnModel(config.small_model)) delete config.small_model;
  const entries = [...Object.values(config.agent ?? {}), ...Object.values(config.command ?? {})];
  for (const entry of entries) {
    if (!isOwnModel(entry.model)) delete entry.model;
  }
}

export const Ccs = async () => {
  /** @type {string | undefined} */
  let modelID;
  return {
    /** @param {Config} config */
    config: async (config) => {
      const options = config.provider?.[setup.provider]?.options;
      if (!options || process.env.CCS_RUN?.endsWith("/opencode")) return;
      Object.assign(process.env, setup.env);
      options.fetch = send;
      if (!isOwnModel(config.model)) return;
      modelID = config.model?.slice(`${setup.provider}/`.length);
      removeOtherModels(config);
    },
    /**
     * A session that is continued would keep its earlier provider.
     * @param {{ model?: unknown }} input The model is there only if the user chose it.
     * @param {{ message: { model: { providerID: string, modelID: string } } }} output
     */
    "chat.message": async (input, { message }) => {
      if (!modelID || input.model || message.model.providerID === setup.provider) return;
      message.model = { providerID: setup.provider, modelID };
    },
  };
};
