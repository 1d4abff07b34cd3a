//! Paging for every list.

use std::fmt::Display;
use std::str::FromStr;

use super::{Error, Result, wire};

const DEFAULT_LIMIT: usize = 200;
const MAX_LIMIT: usize = 1000;

wire! {
    #[derive(Default)]
    pub struct PageParams {
        /// The most rows to return: 200 by default, and never more than 1,000.
        pub limit: Option<usize>,
        /// The `nextCursor` of the page before.
        pub cursor: Option<String>,
    }

    #[schemars(rename = "{T}Page")]
    pub struct Page<T> {
        pub data: Vec<T>,
        /// Null on the last page.
        pub next_cursor: Option<String>,
    }
}

impl PageParams {
    pub fn limit(&self) -> usize {
        self.limit.unwrap_or(DEFAULT_LIMIT).clamp(1, MAX_LIMIT)
    }

    /// The key of the last row already returned.
    pub fn after<K: FromStr>(&self) -> Result<Option<K>> {
        let parse =
            |cursor: &str| cursor.parse().map_err(|_| Error::invalid("the cursor is not from this list"));
        self.cursor.as_deref().map(parse).transpose()
    }

    /// A page of `rows`, which start after the cursor. One row past the limit shows that more follow.
    pub fn page<K: Display, T>(&self, rows: impl IntoIterator<Item = (K, T)>) -> Page<T> {
        let mut rows = rows.into_iter();
        let (keys, data): (Vec<K>, Vec<T>) = rows.by_ref().take(self.limit()).unzip();
        Page { data, next_cursor: rows.next().and(keys.last()).map(K::to_string) }
    }
}
