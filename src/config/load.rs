//! Reads `config.toml`. An error names the file, the line and the likely fix.

use std::io::ErrorKind::NotFound;

use super::{Config, Home};
use crate::protocol::{ErrorKind, Result};

impl Config {
    /// The defaults when there is no file.
    pub fn load(home: &Home) -> Result<Self> {
        let file = home.config_file();
        let parsed = match std::fs::read(&file) {
            Ok(bytes) => parse(&encoding_rs::UTF_8.decode(&bytes).0),
            Err(cause) if cause.kind() == NotFound => Ok(Self::default()),
            Err(cause) => Err(cause.to_string()),
        };
        parsed.map_err(|cause| ErrorKind::Config.because(format!("{}: {cause}", file.display())))
    }
}

/// The error quotes no line of the file, which may hold a pasted key.
fn parse(text: &str) -> Result<Config, String> {
    toml::from_str(text).map_err(|error| {
        let start = error.span().map_or(0, |span| span.start);
        let line = text.bytes().take(start).filter(|&byte| byte == b'\n').count() + 1;
        format!("line {line}: {}", suggest(error.message()).as_deref().unwrap_or(error.message()))
    })
}

/// Rewords serde's "unknown field `a`, expected one of `b`, `c`" around the nearest known name.
fn suggest(message: &str) -> Option<String> {
    let what = if message.strip_prefix("unknown ")?.starts_with("field") { "key" } else { "value" };
    let mut quoted = message.split('`').skip(1).step_by(2);
    let unknown = quoted.next()?;
    let likeness = |known: &str| strsim::jaro_winkler(&unknown.to_lowercase(), known);
    let nearest = quoted.max_by(|a, b| likeness(a).total_cmp(&likeness(b)))?;
    Some(format!("unknown {what} `{unknown}`; did you mean `{nearest}`?"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_name_gets_its_line_and_the_nearest_known_one() {
        let error = |text| parse(text).unwrap_err();
        assert_eq!(
            error("\n[limits]\nmax_runing = 2"),
            "line 3: unknown key `max_runing`; did you mean `max_running`?"
        );
        assert_eq!(error("[shell]\r\nsandbox = 'Off'"), "line 2: unknown value `Off`; did you mean `off`?");
    }
}
