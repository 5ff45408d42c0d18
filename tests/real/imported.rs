//! `ccs import` reads a script as its real shell does, and each imported key reaches its own URL.

use std::collections::BTreeSet;

use fastrand::Rng;
use serde_json::Value;

use crate::{
    parts::{ask, assert_reached, machine},
    support::{gateway, run, sources::zshrc_with_two_gateways},
};

const SEEDS: u64 = 4;
const GATEWAYS_PER_SCRIPT: usize = 40;
const URL: &str = "ANTHROPIC_BASE_URL";
const KEY: &str = "ANTHROPIC_AUTH_TOKEN";

/// How one shell writes things. `NAME`, `VALUE`, `TEXT` and `BODY` are filled in.
struct Dialect {
    command: &'static [&'static str],
    file: &'static str,
    preamble: &'static str,
    set: &'static str,
    exports: &'static [&'static str],
    /// Ways to write a value that starts with `TEXT`. They may use the variable `shared`.
    values: &'static [&'static str],
    /// Ways to run `BODY`, which may be on several lines.
    blocks: &'static [&'static str],
    /// Ways to run `claude` with `URL` and `KEY` set to `FIRST` and `SECOND` in one line.
    one_liners: &'static [&'static str],
    /// Lines that change nothing.
    noise: &'static [&'static str],
}

const BASH: Dialect = Dialect {
    command: &["bash", "--norc"],
    file: "script.sh",
    preamble: "shopt -s expand_aliases",
    set: "NAME=VALUE",
    exports: &[
        "export NAME=VALUE",
        "NAME=VALUE; export NAME",
        "declare -x NAME=VALUE # it's",
    ],
    values: &[
        "TEXT",
        "'TEXT'",
        "\"TEXT$shared\"",
        "TEXT${shared}x",
        "'TEXT'\"-\"\\a$'b'",
        "\"${missing:-TEXT}\"",
        "TEXT\\\n${shared:-no}",
        "\"TEXT\\\n-\"",
    ],
    blocks: &[
        "BODY",
        "NAME() {\nBODY\n}\nNAME",
        "function NAME\n{\nBODY\n}\nNAME",
        "(\nBODY\n)",
        "if [[ -n x && 1 == 1 ]]; then\nBODY\nfi",
        "case x in\ny|z) ;;\nx)\nBODY\n;;\nesac",
        "true && {\nBODY\n}",
    ],
    one_liners: &[
        "URL=FIRST KEY=SECOND claude",
        "env KEY=SECOND \\\n  URL=FIRST claude 2>&1",
        "export URL=FIRST KEY=SECOND && claude",
    ],
    noise: &[
        "# don't }",
        ": \"a ' }\" ')'",
        "list=(a b)",
        ": <<'EOF'\n} it's\nEOF",
        "other=$(echo \")\")",
        "(shared=no)",
        "shared=no true",
    ],
};

const FISH: Dialect = Dialect {
    command: &["fish", "--no-config"],
    file: "script.fish",
    preamble: "",
    set: "set -g NAME VALUE",
    exports: &[
        "set -gx NAME VALUE",
        "set --local --export NAME VALUE # it's",
    ],
    values: &[
        "TEXT",
        "'TEXT'",
        "\"TEXT$shared\"",
        "TEXT{$shared}x",
        "'TEXT'\"-\"\\\nb",
    ],
    blocks: &[
        "function NAME -d 'a; b'\nBODY\nend\nNAME",
        "begin\nBODY\nend",
        "if false\nelse\nBODY\nend",
        "switch x\ncase y\ncase x\nBODY\nend",
    ],
    one_liners: &[
        "URL=FIRST KEY=SECOND claude",
        "env KEY=SECOND URL=FIRST claude",
    ],
    noise: &[
        "# don't",
        "true \"a ' end\"",
        "set other (echo ')')",
        "false; and true",
    ],
};

const POWERSHELL: Dialect = Dialect {
    command: &["pwsh", "-NoProfile", "-File"],
    file: "script.ps1",
    preamble: "",
    set: "$NAME = VALUE",
    exports: &[
        "$env:NAME=VALUE",
        "${Env:NAME} =\n  VALUE # it's",
        "[Environment]::SetEnvironmentVariable('NAME', VALUE)",
    ],
    values: &[
        "'TEXT'",
        "\"TEXT$Shared\"",
        "\"TEXT${shared}x$($shared)\"",
        "'TEXT' + $shared",
    ],
    blocks: &[
        "BODY",
        "function NAME {\nBODY\n}\nNAME",
        "function NAME($a)\n{\nBODY\n}\nNAME",
        "if ($false) { } else {\nBODY\n}",
    ],
    one_liners: &["$env:URL = FIRST; $env:KEY = SECOND; claude"],
    noise: &[
        "# don't }",
        "<# it's\n} #>",
        "$other = @{ a = '}' }",
        "$other = 'it''s'",
    ],
};

fn pick(random: &mut Rng, choices: &[&'static str]) -> &'static str {
    choices[random.usize(..choices.len())]
}

fn value(random: &mut Rng, dialect: &Dialect, text: &str) -> String {
    pick(random, dialect.values).replace("TEXT", text)
}

fn gateway_lines(random: &mut Rng, dialect: &Dialect, number: usize) -> String {
    let url = value(random, dialect, &format!("https://g{number}.example/p"));
    let key = value(random, dialect, &format!("k{number}"));
    if random.usize(..4) == 0 {
        let line = pick(random, dialect.one_liners).replace("URL", URL);
        return line
            .replace("KEY", KEY)
            .replace("FIRST", &url)
            .replace("SECOND", &key);
    }
    let mut lines = vec![pick(random, dialect.noise).to_owned()];
    for (name, value) in [(URL, url), (KEY, key)] {
        let line = pick(random, dialect.exports).replace("NAME", name);
        lines.push(line.replace("VALUE", &value));
    }
    random.shuffle(&mut lines);
    lines.push("claude".into());
    lines.join("\n")
}

/// A script that starts `claude` once for each gateway.
fn generate(dialect: &Dialect, seed: u64) -> String {
    let random = &mut Rng::with_seed(seed);
    let shared = dialect
        .set
        .replace("NAME", "shared")
        .replace("VALUE", "'s1'");
    let mut script = format!("{}\n{shared}\n", dialect.preamble);
    for number in 0..GATEWAYS_PER_SCRIPT {
        let block = pick(random, dialect.blocks).replace("NAME", &format!("f{number}"));
        script += &block.replace("BODY", &gateway_lines(random, dialect, number));
        script += pick(random, &["\n", "\n\n"]);
    }
    script
}

fn assert_reads_like(dialect: &Dialect) {
    for seed in 0..SEEDS {
        let machine = machine();
        let script = generate(dialect, seed);
        machine.write(dialect.file, &script);
        machine.script("claude", &format!("echo \"${URL} ${KEY}\""));
        let mut shell = machine.command(dialect.command[0]);
        shell
            .args(&dialect.command[1..])
            .arg(machine.path(dialect.file));
        let printed = run(&mut shell, "").ok().out;
        let expected: BTreeSet<String> = printed.lines().map(Into::into).collect();
        assert_eq!(expected.len(), GATEWAYS_PER_SCRIPT, "{printed}\n{script}");

        machine
            .ccs(&format!("import ~/{} --yes", dialect.file))
            .ok();
        machine.ccs("export --with-keys --output ~/all.toml").ok();
        let export = machine.values("all.toml");
        let text = |value: &Value| value.as_str().unwrap_or("none").to_owned();
        let mut imported = BTreeSet::new();
        for provider in export["providers"].as_object().unwrap().values() {
            imported.insert(format!(
                "{} {}",
                text(&provider["base_url"]),
                text(&provider["key"])
            ));
        }
        let different = Vec::from_iter(imported.symmetric_difference(&expected));
        assert!(
            different.is_empty(),
            "seed {seed}: {different:#?}\n{script}"
        );
    }
}

#[test]
fn scripts_are_read_as_bash_reads_them() {
    assert_reads_like(&BASH);
}

#[test]
fn scripts_are_read_as_fish_reads_them() {
    assert_reads_like(&FISH);
}

#[test]
fn scripts_are_read_as_powershell_reads_them() {
    assert_reads_like(&POWERSHELL);
}

#[test]
fn two_gateways_from_one_start_up_file_each_get_their_own_key() {
    let machine = machine();
    let gateway = gateway();
    machine.write("zshrc", zshrc_with_two_gateways(&gateway.url));
    machine.ccs("import ~/zshrc --yes").ok();
    for name in ["a", "b"] {
        machine.ccs(&format!("use {name}")).ok();
        ask(&machine, "claude-code").ok();
        assert_reached(&gateway, name);
    }
}
