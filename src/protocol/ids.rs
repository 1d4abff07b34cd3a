//! Identifiers and time. Each id is its own type, so one cannot be passed for another.

use std::fmt;
use std::str::FromStr;
use std::time::{SystemTime, UNIX_EPOCH};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

macro_rules! id {
    ($(#[$doc:meta])* $name:ident($inner:ty) as $json:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
        pub struct $name(#[schemars(with = $json)] pub $inner);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }

        impl FromStr for $name {
            type Err = <$inner as FromStr>::Err;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                text.parse().map(Self)
            }
        }
    };
}

/// An id that any process can make without asking the database. Later ones sort higher.
macro_rules! unique_id {
    ($(#[$doc:meta])* $name:ident) => {
        id!($(#[$doc])* $name(Uuid) as "String");

        impl $name {
            pub fn generate() -> Self {
                Self(Uuid::now_v7())
            }

            pub fn created_at(self) -> Timestamp {
                Timestamp((self.0.as_u128() >> TIME_SHIFT) as i64)
            }
        }
    };
}

unique_id!(
    /// The identity of a thread, and so of its agent.
    ThreadId
);
unique_id!(TurnId);
unique_id!(
    /// The id of a history item. Mail keeps its id when it becomes one.
    ItemId
);
unique_id!(ApprovalId);
id!(ChangeId(i64) as "i64");
id!(ConflictId(i64) as "i64");
id!(ReplacementId(i64) as "i64");

/// An id starts with the time at which it was made, which is followed by this many bits.
const TIME_SHIFT: u32 = 80;

impl ThreadId {
    /// The lowest id that could be made at `time`.
    pub fn first_at(time: Timestamp) -> Self {
        Self(Uuid::from_u128((time.0.max(0) as u128) << TIME_SHIFT))
    }
}

/// The content of a file, named by its BLAKE3 hash in hex.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(with = "String")]
pub struct Version(pub [u8; 32]);

impl Version {
    pub fn of(bytes: &[u8]) -> Self {
        Self(blake3::hash(bytes).into())
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&blake3::Hash::from(self.0).to_hex())
    }
}

impl TryFrom<String> for Version {
    type Error = String;

    fn try_from(hex: String) -> Result<Self, String> {
        let hash = blake3::Hash::from_hex(&hex).map_err(|_| "a version is 64 hex digits")?;
        Ok(Self(hash.into()))
    }
}

impl From<Version> for String {
    fn from(version: Version) -> String {
        version.to_string()
    }
}

/// Milliseconds since the Unix epoch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Timestamp(pub i64);

impl Timestamp {
    pub fn now() -> Self {
        SystemTime::now().into()
    }
}

impl From<SystemTime> for Timestamp {
    fn from(time: SystemTime) -> Self {
        Self(time.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64)
    }
}
