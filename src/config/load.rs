//! Reads `config.toml`. An error names the file, the line and the likely fix.

use std::io::ErrorKind::NotFound;
use std::path::Path;

use toml::{Table, Value};

use super::trust::{keep_tightening, workspace_config};
use super::{Config, Home};
use crate::protocol::{Error, ErrorKind, Result};

fn broken(file: &Path, cause: impl std::fmt::Display) -> Error {
    ErrorKind::Config.because(format!("{}: {cause}", file.display()))
}

impl Config {
    /// The user's settings, with the workspace's laid over them. `is_vouched_for` is an editor's
    /// word that the user trusts the workspace.
    pub fn load(home: &Home, workspace: &Path, is_vouched_for: bool) -> Result<Self> {
        let (own_file, their_file) = (home.config_file(), workspace_config(workspace));
        let (own_text, their_text) = (Self::read(&own_file)?, Self::read(&their_file)?);
        let is_trusted = is_vouched_for || home.trusts(workspace, &their_text);
        let own: Self = parse(&own_text).map_err(|cause| broken(&own_file, cause))?;
        if their_text.is_empty() || their_text == own_text {
            return Ok(Self { is_trusted, ..own });
        }
        let layer = || {
            let (theirs, mut overlay): (Self, Table) = (parse(&their_text)?, parse(&their_text)?);
            let ignored = if is_trusted { Vec::new() } else { keep_tightening(&mut overlay, &own, &theirs) };
            let warning = (!ignored.is_empty()).then(|| format!(
                "This workspace is not trusted, so its .warpweft/config.toml cannot set {}. Read the file, then run `warpweft trust` there.",
                ignored.join(", ")
            ));
            let merged = lay_over(parse(&own_text)?, overlay)
                .try_into()
                .map_err(|error| error.message().to_owned())?;
            Ok::<_, String>(Self { is_trusted, warning, ..merged })
        };
        layer().map_err(|cause| broken(&their_file, cause))
    }

    /// The text of a config file. A missing one is empty.
    pub fn read(file: &Path) -> Result<String> {
        if file.metadata().is_ok_and(|metadata| !metadata.is_file() || metadata.len() > 1 << 20) {
            return Err(broken(file, "must be a file of at most 1 MiB"));
        }
        match std::fs::read(file) {
            Ok(bytes) => Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned()),
            Err(cause) if matches!(cause.kind(), NotFound | std::io::ErrorKind::NotADirectory) => {
                Ok(String::new())
            }
            Err(cause) => Err(broken(file, cause)),
        }
    }
}

/// Each key of a table is replaced by itself, so a provider or a server is replaced whole.
fn lay_over(mut base: Table, overlay: Table) -> Table {
    for (name, value) in overlay {
        match (base.get_mut(&name), value) {
            (Some(Value::Table(keys)), Value::Table(more)) => keys.extend(more),
            (_, value) => drop(base.insert(name, value)),
        }
    }
    base
}

/// The error quotes no line of the file, which may hold a pasted key.
fn parse<T: serde::de::DeserializeOwned>(text: &str) -> Result<T, String> {
    toml::from_str(text).map_err(|error| {
        let start = error.span().map_or(0, |span| span.start);
        let line = text.bytes().take(start).filter(|&byte| byte == b'\n').count() + 1;
        let message = match error.message().split_once("string \"").zip(error.message().rsplit_once('"')) {
            Some(((before, _), (_, after))) => format!("{before}a string{after}"),
            None => suggest(error.message()).unwrap_or_else(|| error.message().into()),
        };
        format!("line {line}: {message}")
    })
}

/// Rewords serde's "unknown field `a`, expected one of `b`, `c`" around the known name that is near, if one is.
fn suggest(message: &str) -> Option<String> {
    let what = if message.strip_prefix("unknown ")?.starts_with("field") { "key" } else { "value" };
    let mut quoted = message.split('`').skip(1).step_by(2);
    let unknown = quoted.next()?;
    let likeness = |known: &str| strsim::jaro_winkler(&unknown.to_lowercase(), known);
    let known: Vec<&str> = quoted.collect();
    Some(match known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)))? {
        nearest if likeness(nearest) > 0.8 => {
            format!("unknown {what} `{unknown}`; did you mean `{nearest}`?")
        }
        _ => format!("unknown {what} `{unknown}`; use one of {}", known.join(", ")),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_string_in_the_wrong_place_is_not_quoted() {
        let error = parse::<Config>("[limits]\nmax_mail = 'sk-SECRET'").unwrap_err();
        assert_eq!(error, "line 2: invalid type: a string, expected usize");
    }

    #[test]
    fn an_unknown_name_gets_its_line_and_the_nearest_known_one() {
        let error = |text| parse::<Config>(text).unwrap_err();
        assert_eq!(
            error("\n[limits]\nmax_runing = 2"),
            "line 3: unknown key `max_runing`; did you mean `max_running`?"
        );
        assert_eq!(error("[shell]\r\nsandbox = 'Off'"), "line 2: unknown value `Off`; did you mean `off`?");
        assert_eq!(
            error("shell.approval = 'always'"),
            "line 1: unknown value `always`; use one of ask, never"
        );
    }
}
