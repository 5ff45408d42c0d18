//! `ccs models`

use anyhow::Result;
use serde_json::{Value, json};

use crate::{
    apply,
    cli::{
        args::{ModelsArgs, Options},
        names, output,
    },
    sys::Host,
    verify::ModelQuery,
};

pub fn run(host: &Host, options: Options, args: ModelsArgs) -> Result<()> {
    let store = apply::open_store(host)?;
    let (provider, agent) = names::provider_and_agent(&store, &args.provider)?;
    let query = ModelQuery::prepare(&store, provider, agent)?;
    let spinner = output::spinner("Asking the gateway for its models");
    let models = query.send()?;
    drop(spinner);

    if options.json {
        let rows: Vec<Value> = models.iter().map(|id| json!({ "id": id })).collect();
        return output::print_json(&rows);
    }
    let lines: String = models.iter().map(|id| format!("{id}\n")).collect();
    output::print(lines)
}
