//! Every agent obeys the switch, on every protocol that it speaks.

use ccs::{agent, gateway::Gateway};

use crate::{
    parts::{Keyring, add_stale_variables, ask, bash, machine, prompt_arguments, reached, reached_with},
    support::{Machine, gateway, key_of, lived_in},
};

/// Verify's request must be the agent's own, and the agent must answer.
fn obeys(machine: &Machine, gateway: &Gateway, id: &str, provider: &str) {
    let ran = ask(machine, id).ok();
    assert!(ran.out.lines().any(|line| line == "ok"), "{ran:?}");
    let theirs = reached(gateway, provider);
    machine.ccs(&format!("verify {id}")).ok();
    let ours = reached(gateway, provider);
    assert_eq!((ours.route(), ours.keys(), &ours.model), (theirs.route(), theirs.keys(), &theirs.model));
    assert_eq!(ours.headers.get("x-team"), theirs.headers.get("x-team"));
    assert_eq!(theirs.headers.get("x-team").map(String::as_str), (provider == "a").then_some("blue \"1\""));
}

fn in_a_lived_in_home(id: &str) {
    let (mut machine, gateway) = (machine(), gateway());
    let _keyring = Keyring::start(&mut machine);
    lived_in::furnish(&machine);
    add_stale_variables(&mut machine);
    ["a", "b"].iter().for_each(|name| machine.add(name, &gateway.url, &format!("--agent {id}")));
    machine.ccs("set a 'headers.X-Team=blue \"1\"' fallback_model=model-a-2 timeout=300 max_retries=1 max_turns=9 context_window=200000 env.TEAM=blue").ok();

    machine.ccs("use a").ok();
    obeys(&machine, &gateway, id, "a");
    let global = || lived_in::FILES.map(|(name, _)| machine.read(name));
    let before = global();
    bash(&machine, false, &format!("ccs run b -- {}", prompt_arguments(id))).ok();
    assert_eq!(reached(&gateway, "b").headers.get("x-team"), None);
    assert_eq!(global(), before);

    machine.ccs("use b").ok();
    for (index, protocol) in agent::get(id).unwrap().facts().protocols.iter().enumerate() {
        machine.ccs(&format!("set b/{id} protocol={protocol}")).ok();
        if index == 0 {
            machine.ccs("set b auth=x-api-key").ok();
        }
        obeys(&machine, &gateway, id, "b");
    }
    assert_eq!(machine.files_holding("sk-test-key"), [""; 0]);
    machine.ccs("off").ok();
    assert_eq!(global(), lived_in::FILES.map(|(_, text)| text));
}

fn in_an_empty_home(id: &str) {
    let (mut machine, gateway) = (machine(), gateway());
    let _keyring = Keyring::start(&mut machine);
    add_stale_variables(&mut machine);
    ["a", "b"].iter().for_each(|name| machine.add(name, &gateway.url, &format!("--agent {id}")));
    machine.ccs("set b headers.X-Team=green").ok();
    machine.ccs("verify b --live").ok().prints("ok, live");
    assert_eq!(gateway.prompts()[1].headers["x-team"], "green");
    reached(&gateway, "b");

    machine.ccs("use b").ok();
    machine.ccs("use a").ok();
    let rotated = r#"rotated"$(x)"\{env:HOME}${HOME}'y'"#;
    machine.pipe(rotated, "key set a --key-stdin").ok();
    ask(&machine, id).ok();
    reached_with(&gateway, "a", rotated);
    assert_eq!(
        [machine.files_holding(&key_of("")), machine.files_holding("rotated\"$(x)")].concat(),
        [""; 0]
    );
}

macro_rules! for_each_agent {
    ($($module:ident: $id:literal),*) => {$(
        mod $module {
            #[test]
            fn in_a_lived_in_home() {
                super::in_a_lived_in_home($id);
            }

            #[test]
            fn in_an_empty_home() {
                super::in_an_empty_home($id);
            }
        })*

        #[test]
        fn no_agent_is_left_out() {
            assert_eq!([$($id),*], agent::AGENTS.map(|agent| agent.id()));
        }
    };
}

for_each_agent!(claude_code: "claude-code", openclaw: "openclaw", hermes: "hermes", codex: "codex", opencode: "opencode", gemini_cli: "gemini-cli", qwen_code: "qwen-code");
