//! `ccs export`

use anyhow::Result;

use crate::{
    apply::open_store,
    cli::{
        args::{ExportArgs, Options},
        names, output,
    },
    import::{Export, ExportTarget},
    sys::{
        Host,
        files::{self, Access},
    },
};

pub fn run(host: &Host, options: Options, args: ExportArgs) -> Result<()> {
    let store = open_store(host)?;
    let mut targets = Vec::new();
    for name in &args.names {
        let (provider, agent) = names::provider_and_agent(&store, name)?;
        targets.push(ExportTarget {
            provider: provider.name.clone(),
            agent,
        });
    }
    let export = Export::new(&store, &targets, args.with_keys)?;
    let text = if options.json {
        export.to_json()
    } else {
        export.to_toml()?
    };

    if let Some(file) = args.output {
        let access = if args.with_keys {
            Access::OwnerOnly
        } else {
            Access::Keep
        };
        return files::write_output(&host.absolute(file), &text, access);
    }
    if args.with_keys {
        make_stdout_owner_only()?;
    }
    output::print(text)
}

/// In `ccs export --with-keys > FILE`, the shell has created a file that others may read.
#[cfg(unix)]
fn make_stdout_owner_only() -> Result<()> {
    use rustix::fs::{FileType, Mode, fchmod, fstat};

    let stdout = std::io::stdout();
    if FileType::from_raw_mode(fstat(&stdout)?.st_mode).is_file() {
        fchmod(&stdout, Mode::RUSR | Mode::WUSR)?;
    }
    Ok(())
}

#[cfg(not(unix))]
fn make_stdout_owner_only() -> Result<()> {
    Ok(())
}
