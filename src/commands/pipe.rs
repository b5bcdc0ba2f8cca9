//! `rtl pipe`: the process behind the Python package, which is its only caller.
//!
//! A request is a line of JSON on stdin, and its reply one on stdout with the same `id`. Rows go
//! through a file in memory. An empty line says that the caller is done with the last request: its
//! query stops, or its file is closed. The end of stdin ends the process.

mod shared_file;
mod text;

use std::collections::HashMap;
use std::io::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{env, thread};

use anyhow::{Context, Result, anyhow};
use arrow::array::RecordBatch;
use rtl_output::Target;
use rtl_query::Cancel;
use serde::Deserialize;
use serde_json::{Value, json};

use super::loaded::Loaded;
use super::report;
use super::sql::Answer;
use crate::render::Document;
use crate::sharing::Sharing;
use crate::{messages, naming, outputs, page};
use shared_file::SharedFile;
use text::Text;

/// Small enough to stay in the processor's cache between being made and being written.
const BATCH_ROWS: usize = 1 << 15;

#[derive(Deserialize)]
struct Request {
    id: u64,
    /// The caller's working folder.
    folder: PathBuf,
    /// Runs that the caller has let go of.
    closed: Vec<u64>,
    #[serde(flatten)]
    action: Action,
}

/// A run goes by the id of the request that opened it.
#[derive(Deserialize)]
#[serde(tag = "do", rename_all = "snake_case")]
enum Action {
    Open { traces: Vec<PathBuf>, flags: Vec<String> },
    Nothing,
    Sql { run: u64, query: String },
    Table { run: u64, name: String },
    Tables { run: u64 },
    Summary { run: u64, limit: usize },
    Whatif { run: u64, flags: Vec<String> },
    Diff { sides: [Vec<u64>; 2], flags: Vec<String> },
    Report { run: u64, output: Option<PathBuf>, redact: bool, keep_names: bool },
}

#[derive(Default)]
struct Service(Mutex<HashMap<u64, Arc<Loaded>>>);

pub(super) fn run() -> Result<()> {
    let service = Arc::new(Service::default());
    let mut current: Option<(Cancel, Arc<SharedFile>)> = None;
    for line in io::stdin().lines() {
        if let Some((cancel, _)) = current.take() {
            cancel.store(true, Ordering::SeqCst);
        }
        let line = line?;
        if !line.is_empty() {
            let request = serde_json::from_str(&line).context("the request is not understood")?;
            let (cancel, file) =
                current.insert((Cancel::default(), SharedFile::new()?.into())).clone();
            // Reading cannot be stopped, and must not hold up the next request.
            let service = Arc::clone(&service);
            thread::spawn(move || service.reply(request, &cancel, &file));
        }
    }
    rtl_convert::abandon_temporary_files();
    Ok(())
}

impl Service {
    fn reply(&self, request: Request, cancel: &Cancel, file: &SharedFile) {
        let id = request.id;
        let act = AssertUnwindSafe(|| self.act(request, cancel, file));
        let (outcome, said) = messages::collect(|| catch_unwind(act));
        let mut reply = match outcome.unwrap_or_else(|_| Err(anyhow!("rtl met a fault of its own")))
        {
            Ok(result) => json!({"result": result, "files": file.paths()}),
            Err(error) => json!({"error": format!("{error:#}")}),
        };
        (reply["id"], reply["warnings"]) = (id.into(), said.warnings.into());
        // Nobody is left to tell of a failure.
        let _ = io::stdout().lock().write_all(format!("{reply}\n").as_bytes());
    }

    fn act(&self, request: Request, cancel: &Cancel, file: &SharedFile) -> Result<Value> {
        self.runs().retain(|id, _| !request.closed.contains(id));
        env::set_current_dir(&request.folder).context("cannot enter the working folder")?;
        Ok(match request.action {
            Action::Open { traces, flags } => {
                let run = Loaded::open(&traces, &flags, Default::default())?;
                let mut runs = self.runs();
                if !cancel.load(Ordering::SeqCst) {
                    runs.insert(request.id, run.into());
                }
                request.id.into()
            }
            Action::Nothing => {
                rtl_heap::release();
                Value::Null
            }
            Action::Sql { run, query } => query_into(file, &*self.get(run)?, &query, cancel)?,
            Action::Table { run, name } => table_into(file, &*self.get(run)?, &name, cancel)?,
            Action::Tables { run } => {
                self.get(run)?.session.tables().into_iter().map(|table| table.name).collect()
            }
            Action::Summary { run, limit } => document_into(file, &self.get(run)?.summary(limit))?,
            Action::Whatif { run, flags } => document_into(file, &self.get(run)?.whatif(&flags)?)?,
            Action::Diff { sides, flags } => {
                let [a, b] = sides.map(|side| side.iter().map(|&id| self.get(id)).collect());
                let [a, b]: [Result<Vec<_>>; 2] = [a, b];
                document_into(file, &Loaded::diff([&a?, &b?], &flags)?)?
            }
            Action::Report { run, output, redact, keep_names } => {
                let analysis = &self.get(run)?.analysis;
                let hidden =
                    Sharing { keep_names }.privacy(redact).map(|it| analysis.without_names(it));
                let shown = hidden.as_ref().unwrap_or(analysis);
                let Some(path) = output else { return Ok(rtl_web::report(shown, &[])?.into()) };
                let path = naming::outside_stores(path).map_err(|refusal| anyhow!(refusal))?;
                report::write(shown, &[], outputs::create(Target::named(&path, page::KIND))?)?;
                Value::Null
            }
        })
    }

    fn runs(&self) -> MutexGuard<'_, HashMap<u64, Arc<Loaded>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn get(&self, id: u64) -> Result<Arc<Loaded>> {
        self.runs().get(&id).cloned().context("the run is closed")
    }
}

fn query_into(file: &SharedFile, run: &Loaded, query: &str, cancel: &Cancel) -> Result<Value> {
    let Answer { schema, mut batches, .. } = Answer::last(&run.session, query, usize::MAX, cancel)?;
    batches.extend(batches.is_empty().then(|| RecordBatch::new_empty(schema)));
    file.add(batches.len(), Text::Plain, |batch| Ok(batches[batch].clone()), cancel)
}

/// Our own tables need no query engine.
fn table_into(file: &SharedFile, run: &Loaded, name: &str, cancel: &Cancel) -> Result<Value> {
    let Some(table) = rtl_analyze::tables().iter().find(|table| table.name == name) else {
        let query = format!("SELECT * FROM {}", rtl_rows::quoted(name));
        return query_into(file, run, &query, cancel);
    };
    let (rows, columns) = (table.row_count(&run.analysis)?, Vec::from_iter(0..table.columns.len()));
    let is_large = ["ops", "calls", "markers"].contains(&name);
    let text = if is_large { Text::Dictionary } else { Text::Plain };
    // What the columns need is computed side by side. An error is met again below.
    thread::scope(|scope| {
        for &column in columns.iter().filter(|_| is_large) {
            scope.spawn(move || table.read_encoded(&run.analysis, &[column], 0..rows.min(1)));
        }
    });
    let batch = |batch: usize| {
        let range = batch * BATCH_ROWS..rows.min((batch + 1) * BATCH_ROWS);
        Ok(table.read_encoded(&run.analysis, &columns, range)?)
    };
    file.add(rows.div_ceil(BATCH_ROWS).max(1), text, batch, cancel)
}

fn document_into(file: &SharedFile, document: &Document) -> Result<Value> {
    let (mut members, mut tables, mut text) = (document.to_json()?, json!({}), Vec::new());
    for (name, rows) in document.tables() {
        tables[name] = file.add(1, Text::Plain, |_| Ok(rows.clone()), &Cancel::default())?;
        members[name] = Value::Null;
    }
    document.write_plain(&mut text)?;
    Ok(json!({"members": members, "tables": tables, "text": String::from_utf8(text)?}))
}
