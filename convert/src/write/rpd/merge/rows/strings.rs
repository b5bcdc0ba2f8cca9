//! Copies each distinct string once: all of them or, when trimming, those that kept rows use.

use rusqlite::Result;
use rusqlite::types::ValueRef;

use super::{Copier, File, integer};
use crate::read::rpd::vocabulary::ROCPROFILER_OVERHEAD;
use crate::sqlite::quoted;
use crate::write::rpd::merge::catalog::Table;
use crate::write::rpd::merge::roles::STRING_TABLES;

/// Stands for a string that the input lacks, which must not become another file's.
const NO_STRING: i64 = -1;

impl Copier<'_> {
    pub(super) fn copy_string_tables(&mut self, file: &mut File) -> Result<()> {
        // Readers look for these two by their text, whether or not a row uses them.
        let condition = format!("?1 OR string IN ('', '{ROCPROFILER_OVERHEAD}')");
        let all = i64::from(!self.trims);
        (0..STRING_TABLES.len()).try_for_each(|it| self.copy_strings(file, it, &condition, all))
    }

    /// Copies the strings that meet `condition`, and that the output does not have yet.
    fn copy_strings(
        &mut self,
        file: &mut File,
        place: usize,
        condition: &str,
        parameter: i64,
    ) -> Result<()> {
        let Some(table) = file.input.catalog.table(STRING_TABLES[place]) else { return Ok(()) };
        let Some(text) = table.place("string") else { return Ok(()) };
        let others = table.columns.iter().filter(|it| !it.name.eq_ignore_ascii_case("id"));
        let others: Vec<_> = others.map(|column| quoted(&column.name)).collect();
        let (name, key, columns) = (quoted(&table.name), string_key(table), others.join(", "));
        let text = 1 + text - usize::from(table.place("id").is_some_and(|id| id < text));
        let select = format!("SELECT {key}, {columns} FROM {name} WHERE {condition}");
        let slots = ", ?".repeat(others.len());
        let insert = format!("INSERT INTO {name} ({key}, {columns}) VALUES (?{slots})");
        let mut select = file.input.connection.prepare_cached(&select)?;
        let mut insert = self.out.prepare_cached(&insert)?;
        let mut rows = select.query([parameter])?;
        while let Some(row) = rows.next()? {
            let Some(old) = integer(row.get_ref(0)?) else { continue };
            let bytes = match row.get_ref(text)? {
                ValueRef::Text(bytes) | ValueRef::Blob(bytes) => bytes.to_vec(),
                // No text starts with this byte.
                other => [b"\xff", format!("{other:?}").as_bytes()].concat(),
            };
            let (id, is_new) = self.strings[place].add(&bytes);
            file.strings[place].insert(old, id);
            if is_new {
                insert.raw_bind_parameter(1, id)?;
                for column in 1..=others.len() {
                    let value = row.get_ref(column)?;
                    insert.raw_bind_parameter(column + 1, value)?;
                }
                insert.raw_execute()?;
            }
        }
        Ok(())
    }

    pub(super) fn string_id(&mut self, file: &mut File, place: usize, old: i64) -> Result<i64> {
        if let Some(&id) = file.strings[place].get(&old) {
            return Ok(id);
        }
        if let Some(table) = file.input.catalog.table(STRING_TABLES[place]).filter(|_| self.trims) {
            self.copy_strings(file, place, &format!("{} = ?1", string_key(table)), old)?;
        }
        // RPD leaves zero in the columns that a record does not use.
        Ok(*file.strings[place].entry(old).or_insert(if old == 0 { 0 } else { NO_STRING }))
    }
}

fn string_key(table: &Table) -> &'static str {
    if table.place("id").is_some() { "id" } else { "_rowid_" }
}
