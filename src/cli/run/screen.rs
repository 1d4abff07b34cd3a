//! A log that scrolls and, on a terminal, a few live rows under it that are redrawn in place.

use std::io::{self, IsTerminal, Write};

use anstream::stream::{AsLockedWrite, RawStream};
use anstream::{AutoStream, ColorChoice};
use console::Term;
use parking_lot::Mutex;

/// How many live rows are on the terminal. It is locked for each write, since any thread may log.
static DRAWN: Mutex<usize> = Mutex::new(0);

/// The escapes that erase the live rows.
fn erase(drawn: &mut usize) -> String {
    match std::mem::take(drawn) {
        0 => String::new(),
        rows => format!("\r\x1b[{rows}A\x1b[J"),
    }
}

/// Stderr for the log. A line takes the place of the live rows, which the next frame draws below it.
pub struct LogWriter;

impl Write for LogWriter {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let (mut drawn, mut stderr) = (DRAWN.lock(), io::stderr());
        if *drawn > 0 && stderr.is_terminal() {
            stderr.write_all(erase(&mut drawn).as_bytes())?;
        }
        stderr.write_all(line).map(|()| line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub struct Screen {
    out: Box<dyn Write>,
    term: Term,
    colour: bool,
    /// Lines of the log that wait for the next draw.
    log: String,
}

impl Screen {
    pub fn stderr() -> Self {
        Self::on(io::stderr(), Term::stderr())
    }

    pub fn stdout() -> Self {
        Self::on(io::stdout(), Term::stdout())
    }

    fn on(stream: impl RawStream + AsLockedWrite + 'static, term: Term) -> Self {
        // The stream passes every escape, since the cursor must move even where colour is off.
        let colour = AutoStream::choice(&stream) != ColorChoice::Never;
        Self { out: Box::new(AutoStream::always(stream)), term, colour, log: String::new() }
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
        self.print(&frame, rows.len());
    }

    /// Erases the live rows and prints `text` as it is.
    pub fn write(&mut self, text: &str) {
        self.print(text, 0);
    }

    /// The last `live_rows` lines of `text` are the new live rows.
    fn print(&mut self, text: &str, live_rows: usize) {
        let mut drawn = DRAWN.lock();
        let mut frame = erase(&mut drawn);
        *drawn = live_rows;
        frame += &if self.colour { text.into() } else { console::strip_ansi_codes(text) };
        // The agents' work goes on when nobody reads of its progress.
        let _ = self.out.write_all(frame.as_bytes()).and_then(|()| self.out.flush());
    }
}
