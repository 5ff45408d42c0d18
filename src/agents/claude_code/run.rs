//! Starting one Claude Code process on a profile. The overlay is a file, named by `--settings`.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::{AGENT, ClaudeCode, guard};
use crate::{
    agents::{AgentContext, Launch, LaunchPlan, RunContext, run::flag_value},
    edit::{self, tree},
    sys::{Host, files},
};

const FLAG: &str = "--settings";
const FLAG_WITH_VALUE: &str = "--settings=";

impl Launch for ClaudeCode {
    /// In bare mode, Claude Code takes a key hook only from `--settings`.
    fn skips_main_config(&self, arguments: &[String]) -> bool {
        if arguments.iter().any(|argument| argument == "--bare") {
            return true;
        }
        flag_value(arguments, &["--setting-sources"])
            .is_some_and(|sources| !sources.split(',').any(|source| source.trim() == "user"))
    }

    /// Settings that cannot be read are left for Claude Code and the key hook to report.
    fn would_add_credential(&self, context: &AgentContext, arguments: &[String]) -> bool {
        let mut launch = LaunchPlan {
            arguments: arguments.iter().map(Into::into).collect(),
            ..LaunchPlan::default()
        };
        take_user_settings(context.host, &mut launch)
            .and_then(|settings| guard::would_add_credential(context, &settings))
            .unwrap_or(false)
    }

    fn override_config(
        &self,
        run: &RunContext,
        _: &AgentContext,
        launch: &mut LaunchPlan,
    ) -> Result<()> {
        pass_overlay(run, launch)
    }
}

pub fn pass_overlay(run: &RunContext, launch: &mut LaunchPlan) -> Result<()> {
    let user_settings = take_user_settings(run.host, launch)?;
    let overlay = build_overlay(run, &user_settings);
    let file = launch.add_json_file(run, "settings.json", &overlay);
    launch.prepend_arguments([FLAG.into(), file]);
    Ok(())
}

/// The profile overrides the user's own `--settings`, and those override the neutral values.
fn build_overlay(run: &RunContext, user_settings: &Value) -> Value {
    let mut overlay = user_settings.clone();
    run.neutralize(&mut overlay, |path| match tree::get(user_settings, path) {
        Some(_) => None,
        None => neutral_value(run.host, path),
    });
    // The session reloads the global file, and a later switch may add these two fields there.
    overlay["apiKeyHelper"] = "".into();
    if overlay.get("fallbackModel").is_none() {
        let models = run.wanted.get("fallbackModel").cloned();
        overlay["fallbackModel"] = models.unwrap_or(json!([]));
    }
    // Claude Code runs the hooks of every file, so those of the main config need no copy here.
    let mut profile = run.overlay.clone();
    tree::put(&mut profile, &["hooks"], None);
    tree::merge(&mut overlay, &profile);
    overlay
}

fn neutral_value(host: &Host, path: &[&str]) -> Option<Value> {
    match path {
        // Without an entry in `env`, Claude Code would see the shell's value.
        ["env", variable] => Some(host.var(variable).unwrap_or_default().into()),
        ["modelOverrides", model] => Some((*model).into()),
        ["model"] => Some("default".into()),
        ["customHeadersHelper"] => Some("".into()),
        _ => None,
    }
}

/// Claude Code reads only the last `--settings`, so the user's own must become part of ours.
fn take_user_settings(host: &Host, launch: &mut LaunchPlan) -> Result<Value> {
    let mut settings = json!({});
    while let Some(value) = take_flag_value(launch)? {
        tree::merge(&mut settings, &read_flag_value(host, &value)?);
    }
    Ok(settings)
}

/// Removes the first `--settings` from the arguments, and returns its value.
fn take_flag_value(launch: &mut LaunchPlan) -> Result<Option<String>> {
    for (index, argument) in launch.leading_arguments().iter().enumerate() {
        if let Some(value) = argument.strip_prefix(FLAG_WITH_VALUE) {
            launch.arguments.remove(index);
            return Ok(Some(value.into()));
        }
        if argument == FLAG {
            launch.arguments.remove(index);
            ensure!(
                index < launch.arguments.len(),
                "`{FLAG}` needs a file or JSON."
            );
            let value = launch.arguments.remove(index);
            return Ok(Some(value.to_string_lossy().into()));
        }
    }
    Ok(None)
}

/// The value is either JSON or the path of a file.
fn read_flag_value(host: &Host, value: &str) -> Result<Value> {
    if value.trim_start().starts_with('{') {
        return edit::parse(AGENT.format, value).with_context(|| format!("`{FLAG}` JSON"));
    }
    let place = || format!("`{FLAG}` {value}");
    let text = files::read(&host.absolute(value))?
        .context("There is no such file.")
        .with_context(place)?;
    edit::parse(AGENT.format, &text).with_context(place)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agents::AgentHome;

    fn host() -> Host {
        Host::empty("/nonexistent".as_ref())
    }

    fn launch_with(arguments: &[&str]) -> LaunchPlan {
        LaunchPlan {
            arguments: arguments.iter().map(Into::into).collect(),
            ..LaunchPlan::default()
        }
    }

    #[test]
    fn bare_mode_and_sources_without_the_user_skip_the_main_config() {
        for (line, expected) in [
            ("-p hi", false),
            ("--bare -p hi", true),
            ("--setting-sources project,local", true),
            ("--setting-sources=project,user", false),
        ] {
            let arguments: Vec<String> = line.split(' ').map(Into::into).collect();
            assert_eq!(ClaudeCode.skips_main_config(&arguments), expected, "{line}");
        }
    }

    #[test]
    fn every_settings_flag_before_the_separator_is_taken() {
        let mut launch = launch_with(&[
            "--settings",
            r#"{"a": 1, "b": 1}"#,
            "-p",
            r#"--settings={"b": 2}"#,
            "--",
            "--settings",
        ]);
        let settings = take_user_settings(&host(), &mut launch).unwrap();
        assert_eq!(settings, json!({ "a": 1, "b": 2 }));
        assert_eq!(launch.arguments, ["-p", "--", "--settings"]);
    }

    #[test]
    fn a_settings_flag_without_usable_settings_is_an_error() {
        for flag in ["--settings", "--settings={", "--settings=missing.json"] {
            let settings = take_user_settings(&host(), &mut launch_with(&[flag]));
            assert!(settings.is_err(), "{flag}");
        }
    }

    #[test]
    fn the_users_settings_override_neutral_values_but_not_the_profile() {
        let mut host = host();
        host.variables.insert("B".into(), "shell".into());
        let unwanted = [
            "env.A",
            "env.B",
            "model",
            "fallbackModel",
            "hooks.UserPromptSubmit",
        ];
        let run = RunContext {
            global: None,
            host: &host,
            home: &AgentHome::locate(&AGENT, &host),
            config: json!({}),
            wanted: json!({}),
            overlay: json!({ "env": { "C": "profile" }, "hooks": { "Stop": [] } }),
            unwanted: unwanted.map(tree::path).into(),
        };
        let user_settings = json!({ "env": { "A": "user", "C": "user" } });
        let expected = json!({
            "env": { "A": "user", "B": "shell", "C": "profile" },
            "model": "default",
            "apiKeyHelper": "",
            "fallbackModel": [],
        });
        assert_eq!(build_overlay(&run, &user_settings), expected);
    }
}
