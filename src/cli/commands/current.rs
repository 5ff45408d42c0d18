//! `ccs current`

use anyhow::Result;
use serde_json::{Value, json};

use crate::{
    agents::Profile,
    apply,
    cli::{
        args::{CurrentArgs, Options},
        output, report,
    },
    launch::exports,
    store::EffectiveProfile,
    sys::{Host, mask::HIDDEN, text::printable},
};

pub fn run(host: &Host, options: Options, args: CurrentArgs) -> Result<()> {
    let store = apply::open_store(host)?;
    if args.short && !options.json {
        return match store.current()? {
            Some(current) => output::print(format!("{}\n", current.profile)),
            None => Ok(()),
        };
    }
    report::store_warnings(&store);
    let current = store.require_current()?;
    if options.json {
        return output::print_json(&to_json(&current, args.show_env)?);
    }
    let EffectiveProfile { profile, scope } = current;
    let heading = format!("{profile} (because of {scope})\n");
    if !args.show_env {
        return output::print(heading);
    }
    let mut text = format!("# {heading}");
    for (name, value) in masked_variables(&profile)? {
        text += &format!("{name}={}\n", printable(&value.replace('\n', "\\n")));
    }
    output::print(text)
}

fn to_json(
    EffectiveProfile { profile, scope }: &EffectiveProfile,
    show_env: bool,
) -> Result<Value> {
    let model = profile
        .as_gateway()
        .and_then(|gateway| gateway.settings.model.as_deref());
    let mut report = json!({
        "profile": profile.to_string(),
        "provider": profile.provider(),
        "agent": profile.agent().id,
        "scope": scope.name(),
        "base_url": profile.base_url(),
        "model": model,
    });
    if show_env {
        report["env"] = masked_variables(profile)?.into_iter().collect();
    }
    Ok(report)
}

fn masked_variables(profile: &Profile) -> Result<Vec<(String, String)>> {
    match profile {
        Profile::Official(_) => Ok(Vec::new()),
        Profile::Gateway(gateway) => exports::variables(gateway, HIDDEN),
    }
}
