//! Writes small RPD traces. The same calls give the same run in each dialect.

use std::path::Path;

use rusqlite::{Connection, params};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dialect {
    Lite,
    Rpd2,
    Rpd3,
}

impl Dialect {
    pub(crate) const ALL: [Self; 3] = [Self::Lite, Self::Rpd2, Self::Rpd3];
}

/// Each GPU has a process of its own, with one thread, whose ids are 100 more than the GPU's.
/// The file is complete once this is dropped.
pub(crate) struct Rpd {
    pub(crate) db: Connection,
    dialect: Dialect,
    gpu: i64,
    queue: i64,
    /// Name, start and roctx id.
    open_markers: Vec<(String, i64, i64)>,
    markers_pushed: i64,
}

impl Rpd {
    pub(crate) fn create(path: impl AsRef<Path>, dialect: Dialect) -> Self {
        let (op_extra, api_extra, launch_key, rest) = match dialect {
            Dialect::Lite => (", completionSignal TEXT, roctxId INTEGER", "", "api_id", ""),
            Dialect::Rpd2 => (
                ", completionSignal TEXT",
                "",
                "api_ptr_id",
                "INSERT INTO rocpd_metadata VALUES (1, 'schema_version', '2');",
            ),
            Dialect::Rpd3 => (
                "",
                ", category_id INTEGER, domain_id INTEGER",
                "api_ptr_id",
                "INSERT INTO rocpd_metadata VALUES (1, 'schema_version', '3');
                 CREATE TABLE rocpd_ustring (id INTEGER PRIMARY KEY, string TEXT);",
            ),
        };
        let db = Connection::open(path).unwrap();
        db.execute_batch(&format!(
            "PRAGMA synchronous = OFF; BEGIN;
             CREATE TABLE rocpd_string (id INTEGER PRIMARY KEY, string TEXT);
             CREATE TABLE rocpd_metadata (id INTEGER PRIMARY KEY, tag TEXT, value TEXT);
             CREATE TABLE rocpd_op (id INTEGER PRIMARY KEY, gpuId INTEGER, queueId INTEGER,
                 sequenceId INTEGER DEFAULT 0, start INTEGER, end INTEGER, description_id INTEGER,
                 opType_id INTEGER{op_extra});
             CREATE TABLE rocpd_api (id INTEGER PRIMARY KEY, pid INTEGER, tid INTEGER, start INTEGER,
                 end INTEGER, apiName_id INTEGER, args_id INTEGER{api_extra});
             CREATE TABLE rocpd_api_ops (id INTEGER PRIMARY KEY, api_id INTEGER, op_id INTEGER);
             CREATE TABLE rocpd_kernelapi ({launch_key} INTEGER PRIMARY KEY, stream TEXT,
                 gridX INTEGER, gridY INTEGER, gridZ INTEGER, workgroupX INTEGER, workgroupY INTEGER,
                 workgroupZ INTEGER, groupSegmentSize INTEGER, privateSegmentSize INTEGER,
                 kernelName_id INTEGER);
             {rest}"
        ))
        .unwrap();
        Self { db, dialect, gpu: 0, queue: 0, open_markers: Vec::new(), markers_pushed: 0 }
    }

    /// Sets where later ops run.
    pub(crate) fn on(&mut self, gpu: i64, queue: i64) -> &mut Self {
        (self.gpu, self.queue) = (gpu, queue);
        self
    }

    pub(crate) fn push(&mut self, name: &str, time: i64) -> &mut Self {
        self.markers_pushed += 1;
        self.open_markers.push((name.to_owned(), time, self.markers_pushed));
        self
    }

    pub(crate) fn pop(&mut self, time: i64) -> &mut Self {
        let (name, start, id) = self.open_markers.pop().unwrap();
        if self.dialect == Dialect::Lite {
            self.insert_op(-1, &name, "UserMarker", start, time, id);
        } else {
            self.insert_api("UserMarker", &name, start, time);
        }
        self
    }

    /// A kernel whose launch call takes from `launch` to 1 ns later.
    pub(crate) fn kernel(&mut self, name: &str, launch: i64, start: i64, end: i64) -> &mut Self {
        let call = (self.dialect != Dialect::Lite)
            .then(|| self.call("hipLaunchKernel", launch, launch + 1));
        self.op(name, "KernelExecution", call, start, end)
    }

    pub(crate) fn op(
        &mut self,
        name: &str,
        op_type: &str,
        call: Option<i64>,
        start: i64,
        end: i64,
    ) -> &mut Self {
        let marker = self.open_markers.last().map_or(0, |&(.., id)| id);
        let op = self.insert_op(self.gpu, name, op_type, start, end, marker);
        if let Some(call) = call {
            self.db
                .execute("INSERT INTO rocpd_api_ops (api_id, op_id) VALUES (?, ?)", [call, op])
                .unwrap();
        }
        self
    }

    /// Returns the call's id.
    pub(crate) fn call(&mut self, name: &str, start: i64, end: i64) -> i64 {
        self.insert_api(name, "", start, end)
    }

    fn insert_op(
        &self,
        gpu: i64,
        name: &str,
        op_type: &str,
        start: i64,
        end: i64,
        marker: i64,
    ) -> i64 {
        let (name, op_type) = (self.text("rocpd_string", name), self.text("rocpd_string", op_type));
        let insert = "INSERT INTO rocpd_op (gpuId, queueId, start, end, description_id, opType_id)
                      VALUES (?, ?, ?, ?, ?, ?)";
        let values = [gpu, self.queue, start, end, name, op_type];
        let id = self.db.prepare_cached(insert).unwrap().insert(values).unwrap();
        if self.dialect == Dialect::Lite {
            self.db.execute("UPDATE rocpd_op SET roctxId = ? WHERE id = ?", [marker, id]).unwrap();
        }
        id
    }

    fn insert_api(&self, name: &str, args: &str, start: i64, end: i64) -> i64 {
        let args_table =
            if self.dialect == Dialect::Rpd3 { "rocpd_ustring" } else { "rocpd_string" };
        let (name, args) = (self.text("rocpd_string", name), self.text(args_table, args));
        let insert = "INSERT INTO rocpd_api (pid, tid, start, end, apiName_id, args_id) VALUES (?1, ?1, ?2, ?3, ?4, ?5)";
        self.db
            .prepare_cached(insert)
            .unwrap()
            .insert([100 + self.gpu, start, end, name, args])
            .unwrap()
    }

    fn text(&self, table: &str, text: &str) -> i64 {
        let mut find =
            self.db.prepare_cached(&format!("SELECT id FROM {table} WHERE string = ?")).unwrap();
        find.query_row(params![text], |row| row.get(0)).unwrap_or_else(|_| {
            self.db.execute(&format!("INSERT INTO {table} (string) VALUES (?)"), [text]).unwrap();
            self.db.last_insert_rowid()
        })
    }
}

impl Drop for Rpd {
    fn drop(&mut self) {
        self.db.execute_batch("COMMIT").unwrap();
    }
}
