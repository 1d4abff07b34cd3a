//! A log that scrolls and, on a terminal, a few live rows under it that are redrawn in place.

use std::io::Write;

use anstream::stream::{AsLockedWrite, RawStream};
use anstream::{AutoStream, ColorChoice};
use console::Term;

pub struct Screen {
    out: Box<dyn Write>,
    term: Term,
    colour: bool,
    /// Lines of the log that wait for the next draw.
    log: String,
    /// How many live rows are on the terminal.
    drawn: usize,
}

impl Screen {
    pub fn stderr() -> Self {
        Self::on(std::io::stderr(), Term::stderr())
    }

    pub fn stdout() -> Self {
        Self::on(std::io::stdout(), Term::stdout())
    }

    fn on(stream: impl RawStream + AsLockedWrite + 'static, term: Term) -> Self {
        // The stream passes every escape, since the cursor must move even where colour is off.
        let colour = AutoStream::choice(&stream) != ColorChoice::Never;
        Self { out: Box::new(AutoStream::always(stream)), term, colour, log: String::new(), drawn: 0 }
    }

    pub fn is_terminal(&self) -> bool {
        self.term.is_term()
    }

    /// Whether rows can be redrawn in place.
    pub fn is_live(&self) -> bool {
        self.is_terminal() && !console::is_dumb()
    }

    /// How many live rows fit.
    pub fn room(&self) -> usize {
        usize::from(self.term.size().0) / 2
    }

    pub fn log(&mut self, line: &str) {
        self.log.extend([line, "\n"]);
    }

    /// Prints the waiting log, and puts `rows` in place of the live rows.
    pub fn draw(&mut self, rows: &[String]) {
        let mut frame = std::mem::take(&mut self.log);
        // A row that wrapped would not be erased whole.
        let width = usize::from(self.term.size().1).saturating_sub(1);
        for row in rows {
            frame.extend([&console::truncate_str(row, width, "…"), "\n"]);
        }
        self.write(&frame);
        self.drawn = rows.len();
    }

    /// Erases the live rows and prints `text` as it is.
    pub fn write(&mut self, text: &str) {
        let mut frame = match std::mem::take(&mut self.drawn) {
            0 => String::new(),
            rows => format!("\r\x1b[{rows}A\x1b[J"),
        };
        frame += &if self.colour { text.into() } else { console::strip_ansi_codes(text) };
        // The agents' work goes on when nobody reads of its progress.
        let _ = self.out.write_all(frame.as_bytes()).and_then(|()| self.out.flush());
    }
}
