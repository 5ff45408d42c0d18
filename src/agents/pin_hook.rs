//! The pin hook, which stops a prompt that would go to the wrong provider in a pinned folder.
//!
//! An agent that is started without the shell integration does not know about pins. So while any
//! pin exists, ccs makes the agent run `ccs pin-hook` before each prompt. `guard` then decides.

use anyhow::Result;
use serde_json::Value;

use super::{AgentHome, Caller, Plan, context::path_text};
use crate::sys::Host;

/// Most agents stop the prompt when a hook exits with this code, and only warn on any other.
const STOP_EXIT_CODE: u8 = 2;

pub trait StopPrompts: Sync {
    /// Adds what makes the agent run the hook. It must work with or without a profile from ccs, and
    /// it must not stop a prompt if ccs cannot be run.
    fn add_to_plan(&self, context: &PinHookContext, plan: &mut Plan) -> Result<()>;

    /// What the hook can learn about the prompt. `input` is the JSON on its standard input.
    fn inspect_prompt(&self, host: &Host, input: &Value) -> Caller {
        let folder = match input["cwd"].as_str() {
            Some(folder) => host.absolute(folder),
            None => host.cwd.clone(),
        };
        Caller { url: None, folder }
    }

    /// How the hook tells the agent to stop the prompt. To allow one, it exits 0 with no output.
    fn refusal(&self, message: &str) -> HookReply {
        HookReply {
            exit_code: STOP_EXIT_CODE,
            stdout: String::new(),
            stderr: message.into(),
        }
    }

    /// A sentence on any use of the agent in which the hook cannot stop a prompt.
    fn limit(&self) -> Option<&'static str> {
        None
    }
}

pub struct HookReply {
    pub exit_code: u8,
    pub stdout: String,
    pub stderr: String,
}

pub struct PinHookContext<'a> {
    pub host: &'a Host,
    pub home: &'a AgentHome,
    /// The hook's program, followed by its arguments.
    pub command: Vec<String>,
}

impl<'a> PinHookContext<'a> {
    pub fn new(host: &'a Host, home: &'a AgentHome, program: &std::path::Path) -> Result<Self> {
        let command = vec![
            path_text(program)?,
            "pin-hook".into(),
            home.agent.id.into(),
            path_text(&host.config_dir)?,
            path_text(&host.data_dir)?,
        ];
        Ok(Self {
            host,
            home,
            command,
        })
    }
}
