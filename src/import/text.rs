//! Detecting what kind of source a text is, and reading it.

use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::{Map, Value};

use super::{
    candidate::{Content, SourceEntry},
    cc_switch, code_router, export, link, shell,
};
use crate::{
    agents::{self, Agent, ConfigReader, RawProvider},
    edit::{self, Format},
};

const SQL_BACKUP_START: &str = "-- CC Switch";
const CODE_FENCE: &str = "```";
const EXPORT_VERSION: u64 = 1;

/// Reads a text. The name of its file, if it has one, helps to detect the format.
pub(super) fn read(input: &str, file: Option<&Path>) -> Result<Vec<SourceEntry>> {
    let input = &without_code_fences(input.trim_start_matches('\u{feff}'));
    let text = input.trim();
    if text.starts_with(link::SCHEME) {
        return non_blank_lines(text).map(link::read).collect();
    }
    ensure!(
        !text.starts_with(SQL_BACKUP_START),
        "This is CC Switch's SQL backup. Import its cc-switch.db instead."
    );
    ensure!(
        !export::is_incomplete(text),
        "This export is incomplete. Export it again."
    );

    let format = match file.and_then(format_from_extension) {
        Some(format) => format,
        None if file.is_some_and(shell::is_script_file) => Format::Dotenv,
        None => format_from_content(text),
    };
    log::debug!("reading the source as {format:?}");
    let entries = match format {
        Format::Dotenv => shell::read(input, file)?,
        _ => read_config(&edit::parse(format, input)?, format)?,
    };
    ensure!(
        !entries.is_empty(),
        "There is no gateway in this source. ccs reads agents' configs, tutorials' TOML, \
         shell scripts, CC Switch's store and links, claude-code-router's config, \
         and its own exports."
    );
    Ok(entries)
}

/// Text that is copied from a tutorial may have Markdown's fences. Every line keeps its number.
fn without_code_fences(text: &str) -> String {
    let mut kept = String::new();
    for line in text.split_inclusive('\n') {
        if line.starts_with(CODE_FENCE) {
            kept.push('\n');
        } else {
            kept += line;
        }
    }
    kept
}

fn non_blank_lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(str::trim).filter(|line| !line.is_empty())
}

fn format_from_extension(file: &Path) -> Option<Format> {
    match file.extension()?.to_str()? {
        "json" | "jsonc" | "json5" => Some(Format::Json5),
        "toml" => Some(Format::Toml),
        "yaml" | "yml" => Some(Format::Yaml),
        _ => None,
    }
}

fn format_from_content(text: &str) -> Format {
    let lines: Vec<&str> = non_blank_lines(text)
        .filter(|line| !line.starts_with('#'))
        .collect();
    let first_line = lines.first().copied().unwrap_or_default();
    let first_word = first_line.split_whitespace().next().unwrap_or_default();
    let is_json = first_line.starts_with('{') || first_line.starts_with("//");
    if is_json || first_line.starts_with("/*") {
        Format::Json5
    } else if lines.iter().any(|line| is_table_header(line)) {
        Format::Toml
    } else if first_line.starts_with("---") || is_yaml_key(first_word) {
        Format::Yaml
    } else {
        Format::Dotenv
    }
}

/// In cmd, `::` starts a comment.
fn is_yaml_key(word: &str) -> bool {
    word.ends_with(':') && !word.starts_with(':')
}

/// A line of a script may start with a bracket too: a test in sh, or a type in PowerShell.
fn is_table_header(line: &str) -> bool {
    let header = line.split('#').next().unwrap_or_default().trim_end();
    let is_test = header.starts_with("[ ") || header.starts_with("[[ ");
    header.starts_with('[') && header.ends_with(']') && !is_test && !header.contains(['(', '$'])
}

fn read_config(values: &Value, format: Format) -> Result<Vec<SourceEntry>> {
    let rows = cc_switch::read_json(values);
    if !rows.is_empty() {
        return Ok(rows);
    }
    let routed = code_router::read(values);
    if !routed.is_empty() {
        return Ok(routed);
    }
    // An agent's YAML config can have these two fields too, and an export is never YAML.
    if format != Format::Yaml
        && let Some(version) = values["version"].as_u64()
        && let Some(providers) = values["providers"].as_object()
    {
        let mut entries = read_export(version, providers)?;
        let config = ConfigReader::new(values);
        config.at("version").mark_read();
        config.at("providers").mark_read();
        entries.extend(SourceEntry::unread(&config));
        return Ok(entries);
    }
    for agent in agents::all() {
        let found = read_agent_config(agent, values, format);
        if !found.is_empty() {
            log::debug!("the source is a config of {}", agent.id);
            return Ok(found
                .into_iter()
                .map(|raw| SourceEntry::for_agent(agent, raw))
                .collect());
        }
    }
    Ok(Vec::new())
}

fn read_export(version: u64, providers: &Map<String, Value>) -> Result<Vec<SourceEntry>> {
    ensure!(
        version == EXPORT_VERSION,
        "This export is from a newer ccs (format version {version}). Upgrade ccs."
    );
    let mut entries = Vec::new();
    for (name, table) in providers {
        entries.push(SourceEntry {
            name: Some(name.clone()),
            content: Content::Exported {
                name: name.clone(),
                table: table.clone(),
            },
        });
    }
    Ok(entries)
}

fn read_agent_config(agent: &Agent, values: &Value, format: Format) -> Vec<RawProvider> {
    let Some(importer) = agent.importer else {
        return Vec::new();
    };
    if let Some(raw) = importer.in_tutorial(values) {
        return vec![raw];
    }
    // Every kind of JSON is parsed as JSON5 here.
    let agent_format = match agent.format {
        Format::Json | Format::JsonComments => Format::Json5,
        other => other,
    };
    if agent_format != format {
        return Vec::new();
    }
    importer.in_config(values, &Value::Null)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::profile::Field;

    #[test]
    fn the_format_is_detected_from_the_content() {
        for (text, format) in [
            ("{ \"env\": {} }", Format::Json5),
            ("// A comment\n{}", Format::Json5),
            ("model = \"m\"\n[providers.work]", Format::Toml),
            ("# A comment\nmodel:\n  default: m", Format::Yaml),
            ("---\nmodel: m", Format::Yaml),
            ("export A=b", Format::Dotenv),
        ] {
            assert_eq!(format_from_content(text), format, "{text}");
        }
    }

    #[test]
    fn a_shell_test_is_not_a_toml_table() {
        let script = "[ -f ~/.env ] && . ~/.env\n[[ -n $A ]]\nexport A=b";
        assert_eq!(format_from_content(script), Format::Dotenv);
    }

    #[test]
    fn only_a_known_extension_decides_the_format() {
        assert_eq!(
            format_from_extension(Path::new("a.yml")),
            Some(Format::Yaml)
        );
        assert_eq!(format_from_extension(Path::new("a.txt")), None);
    }

    #[test]
    fn sdk_variables_give_a_gateway_for_no_particular_agent() {
        let script = "export OPENAI_BASE_URL=https://gw.example/v1\nexport OPENAI_API_KEY=k1";
        let entries = read(script, None).unwrap();
        let [
            SourceEntry {
                content: Content::Gateway { agent: None, raw },
                ..
            },
        ] = &entries[..]
        else {
            panic!("expected one gateway with no agent");
        };
        assert_eq!(raw.get(Field::BaseUrl), Some("https://gw.example/v1"));
        assert_eq!(raw.get(Field::Protocol), Some("openai-chat"));
        assert_eq!(raw.key.as_deref(), Some("k1"));
    }

    #[test]
    fn code_fences_are_ignored() {
        for text in [
            r#"{"env": {"ANTHROPIC_BASE_URL": "https://gw.example"}}"#,
            "export ANTHROPIC_BASE_URL=https://gw.example",
        ] {
            assert_eq!(read(&format!("```x\n{text}\n```"), None).unwrap().len(), 1);
        }
    }

    #[test]
    fn a_text_with_no_gateway_is_refused() {
        assert!(read("export PATH=/bin", None).is_err());
    }
}
