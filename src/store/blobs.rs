//! The content store: the bytes of each version, compressed and held once.

use bytes::Bytes;
use rusqlite::params;

use super::{Db, Store};
use crate::protocol::{ErrorKind, Result, Version};

/// Far more than any version has. It bounds what a damaged one can claim.
const MAX_BYTES: usize = 256 << 20;

/// A file's bytes with their version. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Blob {
    pub version: Version,
    pub bytes: Bytes,
}

impl Blob {
    pub fn new(bytes: impl Into<Bytes>) -> Self {
        let bytes = bytes.into();
        Self { version: Version::of(&bytes), bytes }
    }

    /// Compresses it, which is best done before a transaction begins.
    pub fn pack(&self) -> Result<Packed> {
        let zstd = zstd::bulk::compress(&self.bytes, 1)
            .map_err(|cause| ErrorKind::Internal.because(cause.to_string()))?;
        Ok(Packed { version: self.version, zstd })
    }
}

impl PartialEq for Blob {
    fn eq(&self, other: &Self) -> bool {
        self.version == other.version
    }
}

pub struct Packed {
    version: Version,
    zstd: Vec<u8>,
}

impl Db<'_> {
    pub fn put_packed(&self, packed: &Packed) -> Result<()> {
        self.run("INSERT OR IGNORE INTO blobs VALUES (?, ?)", params![packed.version, packed.zstd]).map(drop)
    }

    pub fn put_blob(&self, blob: &Blob) -> Result<()> {
        if self.has_blob(blob.version)? { Ok(()) } else { self.put_packed(&blob.pack()?) }
    }

    pub fn has_blob(&self, version: Version) -> Result<bool> {
        Ok(self.one("SELECT 1 FROM blobs WHERE version = ?", [version], |_| Ok(()))?.is_some())
    }
}

/// Versions are unpacked here, while the connection is free for others.
impl Store {
    pub fn blob(&self, version: Version) -> Result<Blob> {
        let sql = "SELECT zstd FROM blobs WHERE version = ?";
        let packed: Option<Vec<u8>> = self.read(|db| db.one(sql, [version], |row| row.get(0)))?;
        let packed = packed.ok_or_else(|| {
            ErrorKind::NotFound.because(format!(
                "version {version:.12} is not stored: it is unknown, was pruned, or was too large to keep"
            ))
        })?;
        let blob = zstd::bulk::decompress(&packed, MAX_BYTES)
            .ok()
            .map(Blob::new)
            .filter(|blob| blob.version == version);
        blob.ok_or_else(|| {
            ErrorKind::NotFound.because(format!("the stored bytes of version {version:.12} are damaged"))
        })
    }

    /// The bytes of a file that may not exist.
    pub fn content(&self, version: Option<Version>) -> Result<Option<Blob>> {
        version.map(|version| self.blob(version)).transpose()
    }
}
