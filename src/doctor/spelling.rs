//! Fields in an agent's config that look like a typo of a real field.

use serde_json::Value;

use crate::{
    agents::{Agent, Diagnostic, DiagnosticKind},
    edit::tree::{self, FieldPath},
    sys::mask,
};

/// A shorter name is often one letter away from another real name, so no wrong letter is allowed.
const MIN_LENGTH_FOR_WRONG_LETTER: usize = 10;

/// `file` is the config's path, as it is shown to the user.
pub(super) fn check(agent: &Agent, config: &Value, file: &str) -> Vec<Diagnostic> {
    let mut diagnostics = Vec::new();
    for (pattern, known_names) in agent.known_keys {
        for (path, table) in tables_at(config, pattern) {
            for (name, _) in tree::fields(table) {
                if !is_known(agent, pattern, name)
                    && let Some(known) = known_names.iter().find(|known| is_typo_of(name, known))
                {
                    let dotted = [path.as_slice(), std::slice::from_ref(name)].concat();
                    diagnostics.push(misspelt(agent, file, &dotted.join("."), known));
                }
            }
        }
    }
    diagnostics
}

fn misspelt(agent: &Agent, file: &str, field: &str, correct_name: &str) -> Diagnostic {
    let problem = format!(
        "{} has no field `{}`. It has no effect, or it stops the agent.",
        agent.title,
        mask::text(field)
    );
    let fix = format!("Rename it to `{correct_name}`.");
    Diagnostic::new(DiagnosticKind::MisspeltField, file, problem, fix)
}

/// The values at a dotted path, each with its real path. `*` matches any name.
fn tables_at<'a>(config: &'a Value, pattern: &str) -> Vec<(FieldPath, &'a Value)> {
    let mut tables = vec![(FieldPath::new(), config)];
    for part in tree::path(pattern) {
        let mut children = Vec::new();
        for (path, table) in tables {
            for (name, child) in tree::fields(table) {
                if part == "*" || part == *name {
                    let mut child_path = path.clone();
                    child_path.push(name.clone());
                    children.push((child_path, child));
                }
            }
        }
        tables = children;
    }
    tables
}

/// An agent may list the same pattern more than once.
fn is_known(agent: &Agent, pattern: &str, name: &str) -> bool {
    let mut lists = agent.known_keys.iter();
    lists.any(|(each, names)| *each == pattern && names.contains(&name))
}

/// Case, `_` and `-` are ignored. A long name may also have one wrong letter.
fn is_typo_of(name: &str, known: &str) -> bool {
    let letters = |text: &str| text.replace(['_', '-'], "").to_lowercase();
    let distance = strsim::damerau_levenshtein(&letters(name), &letters(known));
    distance == 0 || (distance == 1 && known.len() >= MIN_LENGTH_FOR_WRONG_LETTER)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_long_name_may_have_a_wrong_letter() {
        assert!(is_typo_of("baseURL", "base_url"));
        assert!(is_typo_of("model_provdier", "model_provider"));
        assert!(!is_typo_of("mode", "model"));
    }

    #[test]
    fn a_star_matches_every_table() {
        let config = json!({ "providers": { "a": 1, "b": 2 }, "other": { "c": 3 } });
        assert_eq!(
            json!(tables_at(&config, "providers.*")),
            json!([[["providers", "a"], 1], [["providers", "b"], 2]])
        );
    }
}
