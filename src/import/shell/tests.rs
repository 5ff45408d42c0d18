use super::read;
use crate::{import::candidate::Content, profile::Field};

/// Each gateway with a URL, as `name:url=key+model`. In `script`, `URL`, `TOKEN`, `APIKEY` and
/// `MODEL` stand for Anthropic's variables.
fn gateways(script: &str) -> String {
    let script = script
        .replace("URL", "ANTHROPIC_BASE_URL")
        .replace("TOKEN", "ANTHROPIC_AUTH_TOKEN")
        .replace("APIKEY", "ANTHROPIC_API_KEY")
        .replace("MODEL", "ANTHROPIC_MODEL");
    let mut found = Vec::new();
    for entry in read(&script, None).unwrap() {
        let Content::Gateway { raw, .. } = entry.content else {
            continue;
        };
        let Some(url) = raw.get(Field::BaseUrl) else {
            continue;
        };
        let mut text = raw.name.clone().map(|name| name + ":").unwrap_or_default();
        text += &format!("{url}={}", raw.key.as_deref().unwrap_or_default());
        if let Some(variable) = raw.get(Field::KeyEnv) {
            text += &format!("${variable}");
        }
        if let Some(model) = raw.get(Field::Model) {
            text += &format!("+{model}");
        }
        found.push(text);
    }
    found.join(" ")
}

#[track_caller]
fn check(cases: &[(&str, &str)]) {
    let mut failures = Vec::new();
    for (script, expected) in cases {
        let found = gateways(script);
        if found != *expected {
            failures.push(format!("{script:?} gives {found:?}, not {expected:?}"));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn each_block_is_a_gateway() {
    check(&[
        (
            "f() {\n export URL=a\n export TOKEN=1\n}\nfunction g {\n export URL=b APIKEY=2\n}",
            "f:a=1 g:b=2",
        ),
        (
            "f() ( URL=a; TOKEN=1 )\nfunction g() { URL=b }\nTOKEN=2",
            "f:a=1 g:b=",
        ),
        (
            "alias f='URL=a TOKEN=1 claude' g=\"URL=b TOKEN=2 claude\"",
            "f:a=1 g:b=2",
        ),
        ("K=1\nalias f=\"URL=a TOKEN=$K claude\"", "f:a=1"),
        ("TOKEN=1 URL=a claude --model m", "a=1+m"),
        (
            "$ env -u APIKEY URL=a \\\n  TOKEN=1 claude --model=m >out 2>&1",
            "a=1+m",
        ),
        ("if x; then URL=a; TOKEN=1; else URL=b; fi", "a=1 b="),
        (
            "case $1 in\n a|b) URL=a; TOKEN=1;;\n *) TOKEN=2; URL=b;;\nesac",
            "a=1 b=2",
        ),
        ("[ -f x ] && export URL=a\n[ -f y ] && export TOKEN=1", "a="),
        ("export URL=a &&\n export TOKEN=1 && claude", "a=1"),
        ("URL=a\nTOKEN=1\nf() { URL=b claude; }", "a=1 f:b="),
        ("URL = a\nTOKEN = \"1\"", "a=1"),
    ]);
}

#[test]
fn a_key_is_paired_only_with_the_url_beside_it() {
    check(&[
        ("URL=a\nTOKEN=1\nMODEL=m\nURL=b\nTOKEN=2", "a=1+m b=2"),
        ("TOKEN=1\nURL=a\n\nMODEL=m\nTOKEN=2\nURL=b", "a=1 b=2+m"),
        ("URL=a\nTOKEN=1\nURL=b", "a= b="),
        ("URL=a\nTOKEN=1\n\nURL=b", "a=1 b="),
        ("APIKEY=1\n\nURL=b\nTOKEN=2", "b=2"),
        ("URL=a\nURL=b\nTOKEN=1\nTOKEN=2", "a= b=2"),
        ("URL=a\n\nTOKEN=1\nAPIKEY=", "a=1"),
        ("TOKEN=1\nunset TOKEN\nURL=a", "a="),
        ("URL=a\nunset URL\nTOKEN=1", "a="),
        ("# URL=a\n# TOKEN=1\nURL=b\nTOKEN=2", "b=2"),
        ("URL=a\n# URL=b\nTOKEN=1", "a=1"),
        ("URL=a\n# TOKEN=1\n# URL=b\nTOKEN=2", "a="),
        ("URL=a\nTOKEN=1\n# URL=b\nTOKEN=2", "a=1"),
        ("URL=a\n\n# URL=b\nTOKEN=2", "a="),
    ]);
}

#[test]
fn only_the_vendors_own_key_gets_the_vendors_url() {
    check(&[
        ("APIKEY=sk-ant-1", "https://api.anthropic.com=sk-ant-1"),
        (
            "URL=a TOKEN=1\nf() { unset URL; APIKEY=sk-ant-1; }",
            "a=1 f:https://api.anthropic.com=sk-ant-1",
        ),
        ("TOKEN=1", ""),
        ("URL=$(cat url)\nTOKEN=sk-ant-1", ""),
        ("URL=$HOST/a\nTOKEN=sk-ant-1", ""),
        ("# URL=a\nTOKEN=sk-ant-1", ""),
        ("ANTHROPIC_BASE_URI=https://a\nTOKEN=sk-ant-1", ""),
        ("if x; then URL=a; fi\nTOKEN=sk-ant-1", "a="),
    ]);
}

#[test]
fn variables_refer_to_others() {
    check(&[
        ("K=1\nH=h\nURL=\"${H}/a\"\nTOKEN=\"$K\"", "h/a=1"),
        ("URL=${U:-a}\nTOKEN=$ELSEWHERE", "a=$ELSEWHERE"),
        ("f() { URL=a; TOKEN=$K; }\nK=1", "f:a=1"),
        ("K=1\nf() { URL=a; TOKEN=$K; }\nK=2", "f:a="),
        ("K=1\nif x; then K=2; fi\nURL=a TOKEN=$K", "a="),
        ("K=1\nf() { K=2; }\nf\nURL=a TOKEN=$K", "a="),
        ("K=1\nexport K=2 URL=a TOKEN=$K", "a=1"),
        ("URL=a\nTOKEN=$(echo 1)", "a="),
        ("URL=a\nTOKEN=`echo 1`", "a="),
    ]);
}

#[test]
fn a_part_that_cannot_be_read_loses_nothing_else() {
    check(&[
        ("URL=a\nTOKEN=1\necho don't\nURL=b\nTOKEN=2", "a=1 b=2"),
        ("URL=a\nTOKEN=\"1\nURL=b\nTOKEN=2", "a= b=2"),
        ("URL=a\necho \"\nTOKEN=2", "a="),
        (
            "for f (*.zsh(N)) source $f\nx=(${(s.:.)PATH})\nURL=a\nTOKEN=1",
            "a=1",
        ),
        ("<<${$((\t'')#\n$((\n\nURL=a\nTOKEN=1", "a=1"),
        (
            "(( x = 1 << 2 ))\ncat <<<y\nURL=a\nTOKEN='1<<2'\ny",
            "a=1<<2",
        ),
        ("cat <<- 'E'\n\tURL=b TOKEN=2\n\tE\n\nURL=a\nTOKEN=1", "a=1"),
        ("cat <<EOF\nURL=b\n}\nEOF\n\nURL=a\nTOKEN=1", "a=1"),
    ]);
}

#[test]
fn fish_is_read() {
    check(&[
        (
            "set k 1\nset -gx URL 'a'\nset -gx TOKEN \"$k\" # mine",
            "a=1",
        ),
        (
            "function f\n set -lx URL a\n if x\n end\n set -lx TOKEN 1\n claude --model m\nend\n\
             function g; set -x URL b; set -x TOKEN (cat k); end",
            "f:a=1+m g:b=",
        ),
        ("set -g k 1\nalias f 'env URL=a TOKEN=$k claude'", "f:a=1"),
        ("set -x URL a\nset -e URL\nset -x TOKEN 1", "a="),
    ]);
}

#[test]
fn powershell_is_read() {
    check(&[
        (
            "$k = '1'\n$env:URL=\"a\"; $Env:TOKEN = \"x$($K)\" + '2'",
            "a=x12",
        ),
        (
            "function f {\n $env:URL = 'a'\n $env:TOKEN = '1'\n}\n\
             function g()\n{ $env:URL = 'b'; $env:TOKEN = Get-Secret k }",
            "f:a=1 g:b=",
        ),
        (
            "[Environment]::SetEnvironmentVariable('URL', 'a', 'User')\n\
             [System.Environment]::SetEnvironmentVariable(\n\"TOKEN\", $env:K, \"User\"\n)",
            "a=$K",
        ),
        (
            "<#\n$env:URL = 'b'\n#>\n\n$env:URL = 'a'\nsetx TOKEN \"1\"",
            "a=1",
        ),
        (
            "$env:URL = 'a'\nRemove-Item Env:\\URL\n$env:TOKEN = '1'",
            "a=",
        ),
    ]);
}

#[test]
fn cmd_is_read() {
    check(&[
        ("setx URL \"a\"\nsetx TOKEN 1 /M", "a=1"),
        (
            "@echo off\nset k=1\nSET \"URL=a\" && set TOKEN=%K%^&2&& claude",
            "a=1&2",
        ),
        (
            ":f\nset URL=a\nset TOKEN=1\n:g\nset URL=b\nset /p TOKEN=Key:",
            "f:a=1 g:b=",
        ),
        (
            "if x==y (\nset URL=a\n) else (\nset URL=b\nset TOKEN=2\n)",
            "a= b=2",
        ),
        ("doskey f=set URL=a $T set TOKEN=1 $T claude", "f:a=1"),
        ("rem set URL=b\nset URL=a\nset TOKEN=%1", "a="),
    ]);
}

#[test]
fn deep_nesting_is_refused() {
    for (start, opening) in [
        ("A=", "$("),
        ("A=", "${B:-"),
        ("", "( "),
        ("", "if x; then\n"),
        ("A=", "$(\n"),
        ("set -x A 1\n", "begin\n"),
        ("$env:A = 1\n", "{"),
        ("set A=1\n", "("),
    ] {
        let script = format!("{start}{}", opening.repeat(20_000));
        assert!(read(&script, None).is_err(), "{opening}");
    }
}

#[test]
fn no_mix_of_syntax_crashes_a_reader() {
    const PIECES: [&str; 36] = [
        "ANTHROPIC_BASE_URL",
        "=",
        " ",
        "\n",
        "'",
        "\"",
        "`",
        "$",
        "(",
        ")",
        "{",
        "}",
        "\\",
        "<<",
        "<<-",
        "E",
        ";",
        "&",
        "|",
        "#",
        "%",
        "^",
        "é",
        "alias a=",
        "set ",
        "-q ",
        "env ",
        "-u ",
        "$env:",
        "if ",
        "end",
        "${",
        "$((",
        "[",
        "\t",
        "@",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..5000 {
        let length = random.usize(1..14);
        let script: String = (0..length)
            .map(|_| PIECES[random.usize(..PIECES.len())])
            .collect();
        for file in ["a.sh", "a.fish", "a.ps1", "a.cmd"] {
            let result = std::panic::catch_unwind(|| read(&script, Some(file.as_ref())).is_ok());
            assert!(result.is_ok(), "{file}: {script:?}");
        }
    }
}
