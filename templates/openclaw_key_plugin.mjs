// Gives OpenClaw its key from ccs. Written by ccs, and removed by `ccs off`.
import { execFile } from "node:child_process";

/**
 * @typedef {object} Setup
 * @property {string} provider
 * @property {string} origin
 * @property {string[]} command
 * @property {boolean} bearer
 * @property {number} timeoutMs
 */

/**
 * @param {Setup} setup
 * @returns {Promise<string>}
 */
function runKeyHook(setup) {
  const [program, ...args] = setup.command;
  const options = { env: { ...process.env, OPENCLAW_CLI: "1" }, timeout: setup.timeoutMs };
  return new Promise((resolve, reject) => {
    execFile(program, args, options, (error, stdout, stderr) => {
      if (error) reject(new Error(stderr.trim() || "Cannot run ccs. Run `ccs doctor --fix`."));
      else resolve(stdout);
    });
  });
}

/**
 * @param {Setup} setup
 * @param {string} baseUrl
 */
async function prepareAuth(setup, baseUrl) {
  const origin = new URL(baseUrl).origin;
  if (origin !== setup.origin) {
    throw new Error(`ccs did not give out the key. It is for ${setup.origin}, not for ${origin}.`);
  }
  const apiKey = JSON.parse(await runKeyHook(setup)).values.key;
  if (!setup.bearer) return { apiKey };
  return { apiKey, request: { auth: { mode: "authorization-bearer", token: apiKey } } };
}

export default {
  /** @param {{ pluginConfig: Setup, registerProvider: (provider: object) => void }} api */
  register(api) {
    // A run gets its key in a variable.
    if (process.env.CCS_RUN?.endsWith("/openclaw")) return;
    const setup = api.pluginConfig;
    api.registerProvider({
      id: setup.provider,
      label: setup.provider,
      auth: [],
      /** @param {{ model: { baseUrl: string } }} context */
      prepareRuntimeAuth: (context) => prepareAuth(setup, context.model.baseUrl),
    });
  },
};
