//! Sends logs to stderr or a file, and never to stdout.

use std::fs::File;

use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::fmt::writer::BoxMakeWriter;
use tracing_subscriber::prelude::*;

use super::run::LogWriter;
use crate::protocol::{Error, ErrorKind, Result};

pub fn start() -> Result<()> {
    let setting = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    let filter = setting("WARPWEFT_LOG").unwrap_or_else(|| "warn".into());
    let filter: Targets = (filter.to_string_lossy().parse())
        .map_err(|cause| ErrorKind::Config.because(format!("WARPWEFT_LOG: {cause}")))?;
    // Their lines quote addresses and messages, which may hold secrets.
    let filter = filter.with_targets(["rmcp", "agent_client_protocol"].map(|sdk| (sdk, LevelFilter::OFF)));
    let writer = match setting("WARPWEFT_LOG_FILE") {
        Some(path) => {
            let file = File::options().create(true).append(true).open(&path);
            let name = format!("WARPWEFT_LOG_FILE ({})", path.display());
            BoxMakeWriter::new(file.map_err(|cause| Error::file(name, cause))?)
        }
        None => BoxMakeWriter::new(|| LogWriter),
    };
    // Reporting a failed write would be a write to stderr too, which panics when stderr is closed.
    let lines = tracing_subscriber::fmt::layer().with_writer(writer).log_internal_errors(false);
    tracing_subscriber::registry().with(filter).with(lines).init();
    Ok(())
}
