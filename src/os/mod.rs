//! What differs between systems. All `unsafe` and all code for Linux alone is here.

mod command;
mod files;
mod heap;
#[cfg(all(target_os = "linux", feature = "linux"))]
mod linux;
#[cfg(not(all(target_os = "linux", feature = "linux")))]
mod other;
#[cfg(unix)]
mod signals;
mod supervision;

pub use command::*;
pub use files::*;
pub use heap::*;
#[cfg(all(target_os = "linux", feature = "linux"))]
pub use linux::*;
#[cfg(not(all(target_os = "linux", feature = "linux")))]
pub use other::*;
#[cfg(unix)]
pub use signals::*;
pub use supervision::*;
