//! Which proxy a request goes through. The rules are curl's, except that loopback never has one.

use std::net::IpAddr;

use url::Url;

use super::{Host, mask, urls};

const HTTPS_VARIABLES: &[&str] = &["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"];
/// curl ignores the upper-case HTTP_PROXY, because a CGI request can set it.
const HTTP_VARIABLES: &[&str] = &["http_proxy", "all_proxy", "ALL_PROXY"];

/// A proxy that a variable names.
pub(super) struct ProxySetting {
    variable: &'static str,
    /// This may contain a password.
    pub address: String,
}

impl ProxySetting {
    /// Names the proxy in a message, without its password.
    pub fn description(&self) -> String {
        let address = mask::url(&self.address);
        format!("the proxy {address} from {}", self.variable)
    }
}

pub(super) fn choose(host: &Host, url: &Url) -> Option<ProxySetting> {
    let proxy = from_variables(host, url.scheme())?;
    if urls::is_loopback(url) {
        log::debug!("a request to this machine does not use the proxy");
        return None;
    }
    if let Some(list) = host.var("no_proxy").or(host.var("NO_PROXY"))
        && is_exempt(url, list)
    {
        log::debug!("the host is in no_proxy, so the request does not use the proxy");
        return None;
    }
    log::debug!("the request goes through {}", proxy.description());
    Some(proxy)
}

fn from_variables(host: &Host, scheme: &str) -> Option<ProxySetting> {
    let variables = match scheme {
        "https" => HTTPS_VARIABLES,
        _ => HTTP_VARIABLES,
    };
    for &variable in variables {
        let Some(value) = host.var(variable) else {
            continue;
        };
        let address = if value.contains("://") {
            value.to_owned()
        } else {
            format!("http://{value}")
        };
        return Some(ProxySetting { variable, address });
    }
    None
}

/// Whether the URL's host is in a `no_proxy` list.
fn is_exempt(url: &Url, list: &str) -> bool {
    let name = normalize(url.host_str().unwrap_or_default());
    list.split([',', ' '])
        .any(|entry| matches_entry(&name, &normalize(entry)))
}

/// Removes the brackets of an IPv6 address, and the dots around a domain.
fn normalize(name: &str) -> String {
    name.trim_matches(['[', ']', '.']).to_lowercase()
}

fn matches_entry(name: &str, entry: &str) -> bool {
    if entry == "*" {
        return true;
    }
    if let Ok(address) = name.parse() {
        return is_in_network(address, entry);
    }
    !entry.is_empty() && (name == entry || name.ends_with(&format!(".{entry}")))
}

/// `network` is one address, or a range such as `192.0.2.0/24`.
fn is_in_network(address: IpAddr, network: &str) -> bool {
    let (base, prefix) = match network.split_once('/') {
        Some((base, prefix)) => (base, Some(prefix)),
        None => (network, None),
    };
    let equal_bits = match (address, base.parse()) {
        (IpAddr::V4(a), Ok(IpAddr::V4(b))) => (a.to_bits() ^ b.to_bits()).leading_zeros(),
        (IpAddr::V6(a), Ok(IpAddr::V6(b))) => (a.to_bits() ^ b.to_bits()).leading_zeros(),
        _ => return false,
    };
    let all_bits = if address.is_ipv4() { 32 } else { 128 };
    match prefix.map(str::parse::<u32>) {
        None => equal_bits == all_bits,
        Some(Ok(prefix_bits)) => equal_bits >= prefix_bits.min(all_bits),
        Some(Err(_)) => false,
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    fn chosen(variable: &str, value: &str, url: &str) -> Option<String> {
        let mut host = Host::empty(Path::new("home"));
        host.variables.insert(variable.into(), value.into());
        choose(&host, &Url::parse(url).unwrap()).map(|proxy| proxy.description())
    }

    #[test]
    fn no_proxy_takes_domains_addresses_and_networks() {
        for (list, url, expected) in [
            ("a.example, .g.example", "https://api.g.example", true),
            ("G.example", "https://g.example", true),
            ("*", "https://g.example", true),
            ("192.0.2.0/24", "https://192.0.2.7", true),
            ("2001:db8::1", "https://[2001:db8::1]", true),
            ("g.example,", "https://big.example", false),
            ("192.0.2.0/30", "https://192.0.2.7", false),
            ("192.0.2.0/x", "https://192.0.2.0", false),
        ] {
            let url = Url::parse(url).unwrap();
            assert_eq!(is_exempt(&url, list), expected, "{url} in {list}");
        }
    }

    #[test]
    fn a_proxy_is_described_without_its_password() {
        assert_eq!(
            chosen("HTTPS_PROXY", "me:pw@p.example:1", "https://g.example").unwrap(),
            "the proxy http://********@p.example:1 from HTTPS_PROXY"
        );
    }

    #[test]
    fn loopback_has_no_proxy() {
        assert_eq!(chosen("ALL_PROXY", "p.example", "http://127.0.0.1"), None);
    }
}
