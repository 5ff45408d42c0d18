//! Checking the text that a user gives for a field.
//!
//! No error quotes the text, because it may be a key in the wrong place.

use anyhow::{Result, anyhow, bail, ensure};
use url::Url;

use crate::{sys::mask, wire::Protocol};

const URL_EXAMPLE: &str = "Write it like https://gateway.example/api";
const HEADERS_OF_HTTP_CLIENT: [&str; 5] = [
    "host",
    "content-length",
    "content-type",
    "transfer-encoding",
    "connection",
];

/// Text that is safe to write into an agent's config.
pub fn text(text: &str) -> Result<String> {
    // An agent would send the value of that variable or file to the gateway.
    ensure!(
        !has_reference(text),
        "Agents would expand `$NAME`, `${{…}}`, `{{env:…}}` or `{{file:…}}` in this value. \
         Write the value itself."
    );
    ensure!(
        !mask::contains_key(text),
        "This looks like a key, and fields are saved in plain text. Use `ccs key set`."
    );
    Ok(text.into())
}

fn has_reference(text: &str) -> bool {
    let starts_name = |c: char| c.is_ascii_alphabetic() || c == '{' || c == '_';
    let mut after_dollars = text.split('$').skip(1);
    after_dollars.any(|rest| rest.starts_with(starts_name))
        || text.contains("{env:")
        || text.contains("{file:")
}

pub fn number<const MIN: u32, const MAX: u32>(text: &str) -> Result<u32> {
    match text.parse() {
        Ok(number) if (MIN..=MAX).contains(&number) => Ok(number),
        _ => bail!("The value must be a whole number from {MIN} to {MAX}."),
    }
}

pub fn boolean(text: &str) -> Result<bool> {
    text.parse()
        .map_err(|_| anyhow!("The value must be `true` or `false`."))
}

pub fn url(url: &str) -> Result<String> {
    check_url(url)?;
    text(url)
}

/// Parses a gateway's URL.
pub fn check_url(text: &str) -> Result<Url> {
    ensure!(
        !text.contains(|c: char| c.is_whitespace() || c.is_control()),
        "A URL cannot contain spaces. {URL_EXAMPLE}"
    );
    let url =
        Url::parse(text).map_err(|cause| anyhow!("This is not a URL ({cause}). {URL_EXAMPLE}"))?;
    ensure!(
        matches!(url.scheme(), "http" | "https") && text.contains("://"),
        "This is not an http or https URL. {URL_EXAMPLE}"
    );
    ensure!(
        url.username().is_empty() && url.password().is_none(),
        "The URL has a user or a password, and URLs are saved in plain text. \
         Remove that part, and give the key separately."
    );
    ensure!(
        url.query().is_none() && url.fragment().is_none(),
        "The URL has a `?` or `#` part, and agents add their route at its end. Remove that part."
    );
    Ok(url)
}

pub fn protocol_url(protocol: &str, value: Option<&str>) -> Result<Protocol> {
    let protocol = protocol.parse()?;
    if let Some(value) = value {
        url(value)?;
    }
    Ok(protocol)
}

pub fn header(name: &str, value: Option<&str>) -> Result<String> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    ensure!(
        !name.is_empty() && name.chars().all(is_allowed),
        "A header's name can have only letters, digits and `-`."
    );
    ensure!(
        value.is_none_or(str::is_ascii),
        "A header's value must be ASCII."
    );
    ensure!(
        !HEADERS_OF_HTTP_CLIENT.contains(&name.to_lowercase().as_str()),
        "The HTTP client sets this header itself. Leave it out."
    );
    check_not_credential(name, value)?;
    Ok(name.into())
}

pub fn variable(name: &str, value: Option<&str>) -> Result<String> {
    let name = variable_name(name)?;
    check_not_credential(&name, value)?;
    Ok(name)
}

fn check_not_credential(name: &str, value: Option<&str>) -> Result<()> {
    // Clearing an entry is always allowed.
    let Some(value) = value else { return Ok(()) };
    ensure!(
        !mask::is_credential_name(name),
        "This name is used for a credential, and fields are saved in plain text. \
         Use `ccs key set`."
    );
    text(value)?;
    Ok(())
}

pub fn variable_name(name: &str) -> Result<String> {
    let starts_well = name.starts_with(|c: char| !c.is_ascii_digit());
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    ensure!(
        starts_well && is_plain,
        "A variable's name can have only letters, digits and `_`, as in WORK_KEY."
    );
    Ok(name.into())
}

pub fn key_command(command: &str) -> Result<String> {
    ensure!(
        !mask::contains_key(command),
        "This command contains a key, and fields are saved in plain text. Use `ccs key set`."
    );
    Ok(command.into())
}
