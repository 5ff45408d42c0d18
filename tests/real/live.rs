//! `verify --live` passes only if the profile's own gateway answered the real agent.

use std::{
    io::{BufRead, BufReader},
    process::Stdio,
};

use ccs::mock_server::MockServer;

use crate::{
    parts::{Started, assert_reached, bash, machine},
    support::{Machine, agents::agent, gateway},
};

const MAKE_CERTIFICATES: &str = "
    set -e; cd ~; new='openssl req -x509 -newkey rsa:2048 -nodes -days 2'
    $new -subj /CN=test-ca -keyout ca.key -out ca.pem -addext keyUsage=keyCertSign
    $new -subj /CN=localhost -keyout tls.key -out tls.pem -CA ca.pem -CAkey ca.key \
        -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE";

/// Prints its port, and passes each TLS connection on to the port in its argument.
const TLS_SERVER: &str = "
    const read = (name) => fs.readFileSync(`${process.env.HOME}/${name}`);
    const server = tls.createServer({ key: read('tls.key'), cert: read('tls.pem') }, (client) => {
        const gateway = net.connect(process.argv[1], '127.0.0.1');
        stream.pipeline(client, gateway, client, () => {});
    });
    server.listen(0, '127.0.0.1', () => console.log(String(server.address().port)));";

/// The mock gateway behind TLS, with a private CA that the machine trusts.
struct HttpsGateway {
    url: String,
    _server: Started,
}

impl HttpsGateway {
    fn start(machine: &mut Machine, gateway: &MockServer) -> Self {
        bash(machine, MAKE_CERTIFICATES).ok();
        let authority = machine.path("ca.pem");
        machine
            .set("SSL_CERT_FILE", &authority)
            .set("NODE_EXTRA_CA_CERTS", &authority);
        let (_, gateway_port) = gateway.url.rsplit_once(':').unwrap();
        let mut node = machine.command("node");
        node.args(["-e", TLS_SERVER, gateway_port]);
        let mut server = Started(node.stdout(Stdio::piped()).spawn().unwrap());
        let mut lines = BufReader::new(server.0.stdout.take().unwrap()).lines();
        Self {
            url: format!("https://localhost:{}", lines.next().unwrap().unwrap()),
            _server: server,
        }
    }
}

/// Puts a wrapper on PATH that starts the real agent on `provider`, whatever ccs has planned.
fn send_elsewhere(machine: &Machine, id: &str, provider: &str) {
    let script =
        format!("unset CCS_RUN_OUTER; PATH=${{PATH#*:}}; exec ccs run {provider} -- \"$@\"");
    machine.script(agent(id).command, &script);
}

fn only_the_profiles_gateway_passes(id: &str) {
    let mut machine = machine();
    let gateway = gateway();
    let https = HttpsGateway::start(&mut machine, &gateway);
    let options = format!("--agent {id}");
    machine.add("a", &gateway.url, &options);
    machine.add("b", &https.url, &options);
    machine.add("c", &gateway.url, &options);
    machine.ccs("use a").ok();

    for provider in ["a", "b"] {
        let line = format!("verify {provider} --live");
        machine.ccs(&line).ok().prints("ok, live");
        assert_reached(&gateway, provider);
    }

    send_elsewhere(&machine, id, "c");
    let row = &machine.ccs("verify a --live --json").exits(1).json()[0];
    assert_eq!(row["cause"], "drift", "{row}");
    let other_url = format!("{}/c/", gateway.url);
    assert!(
        row["detail"].as_str().unwrap().contains(&other_url),
        "{row}"
    );
    for prompt in gateway.prompts() {
        assert!(prompt.path.starts_with("/a/"), "{prompt:#?}");
    }
}

macro_rules! for_each_agent {
    ($($name:ident: $id:literal),*) => {$(
        #[test]
        fn $name() {
            only_the_profiles_gateway_passes($id);
        }
    )*};
}

crate::with_agent_ids!(for_each_agent);

/// The agent's own settings take it past ccs's proxy, so only its own log shows where it went.
fn the_agents_log_is_enough(id: &str, file: &str, settings: &str) {
    let mut machine = machine();
    let gateway = gateway();
    let https = HttpsGateway::start(&mut machine, &gateway);
    machine.write(file, settings);
    for provider in ["a", "b"] {
        machine.add(provider, &https.url, &format!("--agent {id}"));
    }
    machine.ccs("use a").ok();
    machine.ccs("verify a --live").ok().prints("ok, live");

    send_elsewhere(&machine, id, "b");
    machine
        .ccs("verify a --live --json")
        .check_fails("drift")
        .prints(&format!("{}/b/", https.url));
}

#[test]
fn claude_code_with_its_own_proxy_settings() {
    let settings = r#"{"env": {"no_proxy": "localhost", "NO_PROXY": "localhost"}}"#;
    the_agents_log_is_enough("claude-code", ".claude/settings.json", settings);
}

#[test]
fn codex_with_its_own_proxy_settings() {
    the_agents_log_is_enough("codex", ".codex/.env", "NO_PROXY=localhost\n");
}

#[test]
fn hermes_with_its_own_proxy_settings() {
    let settings = "NO_PROXY=localhost\nno_proxy=localhost\n";
    the_agents_log_is_enough("hermes", ".hermes/.env", settings);
}

#[test]
fn a_key_command_does_not_go_through_the_proxy() {
    let machine = machine();
    let gateway = gateway();
    machine.add("a", &gateway.url, "--agent claude");
    machine.script("get-key", "[ -z \"$https_proxy\" ] && echo rotated");
    machine.ccs("set a key_command=get-key").ok();
    machine.ccs("use a").ok();
    machine.ccs("verify a --live").ok().prints("ok, live");
}

#[test]
fn an_encrypted_prompt_for_another_host_is_stopped() {
    let mut machine = machine();
    let gateway = gateway();
    let https = HttpsGateway::start(&mut machine, &gateway);
    machine.add("a", &gateway.url, "--agent claude");
    machine.add("b", &https.url, "--agent claude");
    machine.ccs("set b max_retries=0").ok();
    machine.ccs("use a").ok();
    send_elsewhere(&machine, "claude-code", "b");
    machine
        .ccs("verify a --live --json")
        .check_fails("drift")
        .prints(&https.url);
    assert_reached(&gateway, "a");
}
