//! Finding credentials by the syntax around them, such as the password in a URL.

use std::{net::Ipv4Addr, ops::Range};

use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};

use super::is_credential_name;

/// These names mean a credential only before a value, as in `?sig=…` or `Pwd=…`.
const SHORT_NAMES: [&str; 4] = ["sig", "signature", "pass", "pwd"];
const SWITCH_VALUES: [&str; 6] = ["true", "false", "null", "none", "0", "1"];
/// Beside `Basic` and `Bearer`, these words start the value of an `Authorization` header.
const OTHER_SCHEMES: [&str; 5] = ["token", "apikey", "api-key", "negotiate", "ntlm"];
const MIN_TOKEN_LENGTH: usize = 8;

/// The syntax that shows that some text is a credential.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CredentialForm {
    /// `https://TOKEN@host`
    UrlUser,
    /// `https://user:password@host`, also without the scheme
    UrlPassword,
    /// `Bearer TOKEN` or `Basic dXNlcjpwYXNz`
    Authorization,
    /// `?key=TOKEN`
    Query,
    /// `password=TOKEN`, `X-Api-Key: TOKEN`, `"token": "TOKEN"` or `--token TOKEN`
    Named,
}

pub struct EmbeddedCredential {
    pub form: CredentialForm,
    pub range: Range<usize>,
}

pub fn embedded_credentials(text: &str) -> Vec<EmbeddedCredential> {
    let mut found = Vec::new();
    if !has_separator(text) {
        return found;
    }
    for (start, word) in pieces(text, |c| !c.is_whitespace()) {
        for range in user_parts(word) {
            let form = if word[range.clone()].contains(':') {
                CredentialForm::UrlPassword
            } else {
                CredentialForm::UrlUser
            };
            let range = start + range.start..start + range.end;
            found.push(EmbeddedCredential { form, range });
        }
    }
    let mut end_of_value = 0;
    for (start, name) in pieces(text, is_name_character) {
        let name = start..start + name.len();
        found.extend(authorization_after(text, &name));
        if start >= end_of_value
            && let Some(value) = value_after(text, &name)
        {
            end_of_value = value.range.end;
            found.push(value);
        }
    }
    found
}

/// Every form needs one of these characters. Most URLs and model ids have none, and every command
/// checks all of them, so this saves time.
fn has_separator(text: &str) -> bool {
    let address = text.trim_start_matches("https://");
    address.contains(|c: char| matches!(c, '@' | ':' | '=' | '%') || c.is_whitespace())
}

/// The longest runs of wanted characters, each with its position.
fn pieces(text: &str, is_wanted: fn(char) -> bool) -> Vec<(usize, &str)> {
    let mut pieces = Vec::new();
    let mut start = 0;
    for with_separator in text.split_inclusive(|c| !is_wanted(c)) {
        let piece = with_separator.trim_end_matches(|c| !is_wanted(c));
        if !piece.is_empty() {
            pieces.push((start, piece));
        }
        start += with_separator.len();
    }
    pieces
}

fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '-' || c == '_'
}

/// The part before the `@` of each address in `word`.
fn user_parts(word: &str) -> Vec<Range<usize>> {
    if !word.contains("://") {
        return user_part_without_scheme(word).into_iter().collect();
    }
    let mut parts = Vec::new();
    let mut start = 0;
    for (index, piece) in word.split("://").enumerate() {
        if index > 0
            && let Some(length) = user_part_length(piece)
        {
            parts.push(start..start + length);
        }
        start += piece.len() + "://".len();
    }
    parts
}

/// People leave `/`, `?` and `#` in a password unescaped, but a path may have an `@` too.
fn user_part_length(after_scheme: &str) -> Option<usize> {
    let authority = after_scheme.split(['/', '?', '#']).next()?;
    let has_password = match authority.split_once(':') {
        Some((host, port)) => !host.starts_with('[') && port.parse::<u16>().is_err(),
        None => false,
    };
    if has_password {
        return after_scheme.rfind('@');
    }
    authority.rfind('@')
}

/// Proxy variables are often written as `user:password@host:port`.
fn user_part_without_scheme(word: &str) -> Option<Range<usize>> {
    let (user_part, address) = word.rsplit_once('@')?;
    let (before_colon, password) = user_part.split_once(':')?;
    let start = before_colon.trim_end_matches(is_name_character).len();
    let is_login = !matches!(&before_colon[start..], "" | "mailto") && !password.is_empty();
    if is_login && starts_with_host(address) {
        return Some(start..user_part.len());
    }
    None
}

/// Model ids such as `vertex:claude@20250514` have the same shape, but no host.
fn starts_with_host(address: &str) -> bool {
    let is_outside = |c: char| !is_name_character(c) && c != '.' && c != ':';
    let address = address.split(is_outside).next().unwrap_or_default();
    let address = address.trim_end_matches(['.', ':']);
    if let Some((_, port)) = address.split_once(':') {
        return port.parse::<u16>().is_ok();
    }
    match address.rsplit_once('.') {
        Some((_, last)) => last.chars().all(char::is_alphabetic) || is_ip_address(address),
        None => address == "localhost",
    }
}

fn is_ip_address(text: &str) -> bool {
    text.parse::<Ipv4Addr>().is_ok()
}

/// The token after the word at `scheme`, if the two are an `Authorization` value.
fn authorization_after(text: &str, scheme: &Range<usize>) -> Option<EmbeddedCredential> {
    let after = &text[scheme.end..];
    let rest = after.strip_prefix(' ').or(after.strip_prefix("%20"))?;
    let rest = rest.trim_start();
    let is_outside = |c: char| !is_name_character(c) && !".~+/=".contains(c);
    let token = rest.split(is_outside).next()?.trim_end_matches('.');
    let is_whole_text = scheme.start == 0 && !token.is_empty() && !rest.contains(' ');
    let is_token = token.len() >= MIN_TOKEN_LENGTH && !is_ordinary_word(token);
    let is_credential = match text[scheme.clone()].to_lowercase().as_str() {
        "basic" => is_encoded_login(token) || (is_whole_text && is_token),
        "bearer" => is_whole_text || is_token,
        other => OTHER_SCHEMES.contains(&other) && is_whole_text && is_token,
    };
    if !is_credential {
        return None;
    }
    let start = text.len() - rest.len();
    Some(EmbeddedCredential {
        form: CredentialForm::Authorization,
        range: start..start + token.len(),
    })
}

fn is_ordinary_word(token: &str) -> bool {
    let mut after_first = token.chars().skip(1);
    after_first.all(|c| c.is_ascii_lowercase() || c == '-')
}

fn is_encoded_login(token: &str) -> bool {
    let Ok(bytes) = STANDARD_NO_PAD.decode(token.trim_end_matches('=')) else {
        return false;
    };
    String::from_utf8(bytes).is_ok_and(|login| login.contains(':'))
}

/// The value that is given to the word at `name`, if that is the name of a credential.
fn value_after(text: &str, name: &Range<usize>) -> Option<EmbeddedCredential> {
    let word = &text[name.clone()];
    let after = text[name.end..].trim_start_matches(['"', '\'']);
    let rest = match after.trim_start().strip_prefix(['=', ':']) {
        Some(rest) => rest,
        None if word.starts_with("--") && !after.starts_with(" -") => after.strip_prefix(' ')?,
        None => return None,
    };
    if !is_credential_name(word) && !SHORT_NAMES.contains(&word.to_lowercase().as_str()) {
        return None;
    }
    let rest = rest.trim_start_matches([' ', '"', '\'']);
    let is_outside = |c: char| c.is_whitespace() || "\"'?&,;{}[]".contains(c);
    let value = rest.split(is_outside).next()?;
    // In `http://auth:8080`, the name is that of a host.
    let is_host = text[..name.start].ends_with(['/', '.']) && after.starts_with(':');
    if value.is_empty() || is_host || SWITCH_VALUES.contains(&value.to_lowercase().as_str()) {
        return None;
    }
    let form = if text[..name.start].ends_with(['?', '&']) {
        CredentialForm::Query
    } else {
        CredentialForm::Named
    };
    let start = text.len() - rest.len();
    let range = start..start + value.len();
    Some(EmbeddedCredential { form, range })
}

#[cfg(test)]
mod tests {
    use super::{CredentialForm::*, *};

    #[test]
    fn each_form_is_found_with_its_secret() {
        for (text, form, secret) in [
            ("http://bob:pw@p.example", UrlPassword, "bob:pw"),
            ("socks5://bob:p/w#@x@p.example:1", UrlPassword, "bob:p/w#@x"),
            ("--proxy=bob:pw@proxy:3128", UrlPassword, "bob:pw"),
            ("https://a.example,https://t0k@b.example", UrlUser, "t0k"),
            ("Basic dXNlcjpwYXNz", Authorization, "dXNlcjpwYXNz"),
            ("bearer abc", Authorization, "abc"),
            ("X-A=Bearer%20abc.123.def", Authorization, "abc.123.def"),
            ("Token 9f3c1d7e5b2a", Authorization, "9f3c1d7e5b2a"),
            ("https://g.example/?a=1&api_key=abc&b=2", Query, "abc"),
            ("X-Api-Key: abc", Named, "abc"),
            (r#"{"provider": "a", "api_key": "abc"}"#, Named, "abc"),
            ("-Dhttp.proxyPassword=abc -Xmx1g", Named, "abc"),
            ("--token abc", Named, "abc"),
        ] {
            let found = embedded_credentials(text);
            let first = found.first().unwrap_or_else(|| panic!("{text}"));
            assert_eq!((first.form, &text[first.range.clone()]), (form, secret));
        }
    }

    #[test]
    fn ordinary_values_have_none() {
        for text in [
            "http://proxy.example:3128",
            "http://auth:8080/@scope/name?page=2",
            "http://[::1]:8080/a@b",
            "vertex:claude-sonnet-4@20250514",
            "my-app (mailto:me@example.com)",
            "Basic plan",
            "The bearer token is missing.",
            "--max-old-space-size=4096 --use-auth=false",
            "",
        ] {
            assert!(embedded_credentials(text).is_empty(), "{text}");
        }
    }
}
