//! What Codex's files must say for a gateway, and for its own login.

use anyhow::Result;
use serde_json::{Value, json};

use super::{AGENT, Codex, PROVIDER_ID, PROVIDER_TABLE, SIDE_MODELS, dotenv, run};
use crate::{
    agents::{
        AgentContext, AgentHome, ConfigPaths, FilePlan, KEY_VARIABLE_PREFIX, LaunchPlan,
        OfficialLogin, Plan, RunContext, WriteConfig,
    },
    edit::Format,
    sys::Host,
    wire::Protocol,
};

/// The fields of a provider's table that would add another credential to the request.
pub const CONFLICTING_FIELDS: [&str; 6] = [
    "env_key",
    "requires_openai_auth",
    "experimental_bearer_token",
    "env_http_headers",
    "http_headers",
    "query_params",
];
const OPENAI_MODEL_PREFIXES: [&str; 4] = ["gpt-", "o3", "o4", "codex-"];
/// This is long enough for the user to unlock the keyring.
const HOOK_TIMEOUT_MS: u32 = 60_000;

impl WriteConfig for Codex {
    fn locate(&self, host: &Host) -> ConfigPaths {
        let folder = host
            .path_var("CODEX_HOME")
            .unwrap_or_else(|| host.home.join(".codex"));
        ConfigPaths::in_folder(folder, "config.toml")
    }

    fn plan(&self, context: &AgentContext) -> Result<Plan> {
        let settings = context.settings;
        let mut plan = Plan::default();
        let file = plan.file(&context.home.file, AGENT.format);
        file.set("model", context.profile.main_model()?);
        file.set("model_provider", PROVIDER_ID);
        file.set("model_context_window", settings.context_window);
        // These were chosen for another provider, so this gateway may not have them.
        for path in SIDE_MODELS {
            file.remove(path);
        }

        // This includes `http_headers`, so that only the profile's own headers remain.
        for field in CONFLICTING_FIELDS {
            file.remove(&format!("{PROVIDER_TABLE}.{field}"));
        }
        file.set(PROVIDER_TABLE, provider_table(context));
        file.set_each(&format!("{PROVIDER_TABLE}.http_headers"), &settings.headers);

        keep_keys_out_of_snapshots(file);
        if let Some(variable) = &settings.key_env {
            keep_out_of_snapshots(file, variable);
        }
        if !settings.env.is_empty() {
            let path = context.home.folder.join(dotenv::FILE_NAME);
            plan.file(path, Format::Dotenv).set_each("", &settings.env);
        }
        Ok(plan)
    }
}

fn provider_table(context: &AgentContext) -> Value {
    let settings = context.settings;
    // The two kinds of retry multiply, and the stream's retries cover every fault. So when
    // `max_retries` is set, the request's own retries are turned off.
    let request_retries = settings.max_retries.is_some().then_some(0);
    json!({
        "name": context.profile.provider,
        "base_url": context.endpoint.base_url,
        "stream_idle_timeout_ms": settings.timeout_ms(),
        "request_max_retries": request_retries,
        "stream_max_retries": settings.max_retries,
        "auth": {
            "command": context.hook_program,
            "args": context.hook_arguments,
            "timeout_ms": HOOK_TIMEOUT_MS,
        },
    })
}

impl OfficialLogin for Codex {
    fn plan(&self, home: &AgentHome) -> Plan {
        let mut plan = Plan::default();
        let file = plan.file(&home.file, AGENT.format);
        file.set("model_provider", "openai");
        file.remove("openai_base_url");
        file.remove_if("model", |model| !is_openai_model(model));
        for path in SIDE_MODELS {
            file.remove_if(path, |model| !is_openai_model(model));
        }
        keep_keys_out_of_snapshots(file);
        plan
    }

    fn override_config(&self, run: &RunContext, launch: &mut LaunchPlan) -> Result<()> {
        run::override_with_login(run, launch)
    }
}

fn is_openai_model(model: &Value) -> bool {
    let id = model.as_str().unwrap_or_default();
    OPENAI_MODEL_PREFIXES
        .iter()
        .any(|start| id.starts_with(start))
}

/// Codex saves a snapshot of its shell's variables to disk, except for those that are listed in
/// `shell_environment_policy.exclude`. No key that `ccs env` exports may be in it.
fn keep_keys_out_of_snapshots(file: &mut FilePlan) {
    for protocol in Protocol::ALL {
        for variable in protocol.variables().keys() {
            keep_out_of_snapshots(file, variable);
        }
    }
    keep_out_of_snapshots(file, &format!("{KEY_VARIABLE_PREFIX}*"));
}

fn keep_out_of_snapshots(file: &mut FilePlan, variable: &str) {
    file.include("shell_environment_policy.exclude", variable);
}
