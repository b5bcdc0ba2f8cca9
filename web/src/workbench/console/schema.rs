//! `GET api/v1/sql/schema`: all that a query can name, and its limits.

use axum::Json;
use axum::extract::State;
use rtl_query::{Origin, Session, TableInfo};
use serde_json::{Value, json};

use crate::workbench::Shared;
use crate::workbench::api::{ApiError, Exact, blocking};

pub(super) async fn answer(State(bench): Shared) -> Result<Json<Value>, ApiError> {
    blocking(move || {
        let (session, limits) = (bench.sql_session(), bench.console.limits);
        let queries = rtl_query::named_queries().iter().map(|query| {
            json!({ "name": query.name, "description": query.description(), "sql": query.sql })
        });
        Ok(Json(json!({
            "tables": Vec::from_iter(session.tables().iter().map(|it| table(session, it))),
            "functions": session.functions(),
            "queries": Vec::from_iter(queries),
            "limits": {
                "time_ns": limits.time.map(|time| Exact(time.as_nanos() as i64)),
                "memory_bytes": limits.memory_bytes,
            },
        })))
    })
    .await
}

fn table(session: &Session, table: &TableInfo) -> Value {
    // A file may hold a view that no longer works. Querying it says why.
    let columns = session.columns(&table.name).unwrap_or_default().into_iter().map(|column| {
        json!({ "name": column.name, "type": column.sql_type, "description": column.description })
    });
    let origin = match table.origin {
        Origin::Analysis => "rtl",
        Origin::Session => "user",
        _ => "file",
    };
    json!({
        "name": table.name,
        "origin": origin,
        "description": table.description,
        "columns": Vec::from_iter(columns),
    })
}
