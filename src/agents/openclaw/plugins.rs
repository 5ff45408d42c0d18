//! Installing a plugin of ccs in OpenClaw.

use serde_json::{Value, json};

use super::AGENT;
use crate::agents::{AgentHome, Plan};

/// OpenClaw finds the plugins in this folder by itself. A path in `plugins.load.paths` would make
/// the whole config invalid if the plugin were deleted.
const PLUGINS_FOLDER: &str = "extensions";

pub(super) struct Plugin {
    pub id: String,
    pub code: &'static str,
    /// The fields of the manifest that say when OpenClaw loads the plugin.
    pub manifest: Value,
    /// The fields of its table in `plugins.entries`.
    pub entry: Value,
}

impl Plugin {
    pub fn add_to_plan(self, home: &AgentHome, plan: &mut Plan) {
        let id = self.id;
        let mut manifest = self.manifest;
        manifest["id"] = id.as_str().into();
        manifest["configSchema"] = json!({ "type": "object" });
        let folder = home.folder.join(PLUGINS_FOLDER).join(&id);
        plan.own_file(folder.join("index.mjs"), self.code);
        plan.own_file(
            folder.join("openclaw.plugin.json"),
            format!("{manifest:#}\n"),
        );

        let file = plan.file(&home.file, AGENT.format);
        file.set(&format!("plugins.entries.{id}.enabled"), true);
        file.set(&format!("plugins.entries.{id}"), self.entry);
        file.exclude("plugins.deny", id.as_str());
        file.edit("plugins.allow", move |list| allow(list, &id));
    }
}

/// An empty list allows every plugin, so it must stay empty.
fn allow(list: &mut Value, id: &str) {
    if let Value::Array(ids) = list
        && !ids.is_empty()
        && !ids.iter().any(|allowed| allowed == id)
    {
        ids.push(id.into());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_list_that_restricts_plugins_gets_the_id() {
        for (mut list, expected) in [
            (json!([]), json!([])),
            (json!(["x"]), json!(["x", "ccs-pin"])),
            (json!(["ccs-pin"]), json!(["ccs-pin"])),
        ] {
            allow(&mut list, "ccs-pin");
            assert_eq!(list, expected);
        }
    }
}
