//! How the protocol's types are held in columns.

use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ToSql, ToSqlOutput, ValueRef};
use serde::Serialize;
use serde::de::DeserializeOwned;
use uuid::Uuid;

use crate::protocol::{
    ChangeId, ConflictId, Edge, ItemId, ReplacementId, ThreadId, Timestamp, TurnId, Version,
};

/// A value held as JSON text.
pub(super) struct Json<T>(pub T);

impl<T: Serialize> ToSql for Json<T> {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        let text = serde_json::to_string(&self.0);
        text.map(Into::into).map_err(|cause| rusqlite::Error::ToSqlConversionFailure(cause.into()))
    }
}

impl<T: DeserializeOwned> FromSql for Json<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_str(value.as_str()?).map(Json).map_err(FromSqlError::other)
    }
}

pub(super) fn json<T: DeserializeOwned>(row: &rusqlite::Row, column: usize) -> rusqlite::Result<T> {
    row.get(column).map(|Json(value)| value)
}

macro_rules! columns {
    ($($name:ident),*: |$value:ident| $store:expr, $load:expr) => {$(
        impl ToSql for $name {
            fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
                let $value = &self.0;
                $store.to_sql()
            }
        }

        impl FromSql for $name {
            fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
                FromSql::column_result(value).map($load).map(Self)
            }
        }
    )*};
}

/// A running process, as the owner of trees and commands.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct OwnerId(pub Uuid);

columns!(ThreadId, TurnId, ItemId, OwnerId: |uuid| uuid.as_bytes(), Uuid::from_bytes);
columns!(ChangeId, ConflictId, ReplacementId, Timestamp, Version: |inner| inner, std::convert::identity);

impl ToSql for Edge {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        Ok(if *self == Edge::Open { "open" } else { "closed" }.into())
    }
}

impl FromSql for Edge {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        Ok(if value.as_str()? == "open" { Self::Open } else { Self::Closed })
    }
}
