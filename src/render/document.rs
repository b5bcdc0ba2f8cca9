//! A command's output: several tables, shown to people in readable units and to scripts exactly.

use std::io::{self, Write};

use anstyle::Style;
use arrow::array::RecordBatch;
use rtl_analyze::Row;

use super::grid::{self, Grid};
use super::text::{markdown, wrapped};
use super::{BatchWriter, Format, Section, json, printable, stdout, terminal_width};

const MAX_PROSE_WIDTH: usize = 100;

/// JSON is an object with a member for each [`Self::data`]. CSV is the main table alone. The
/// terminal and Markdown show the titles, text and sections, in order.
#[derive(Default)]
pub(crate) struct Document {
    blocks: Vec<Block>,
    members: Vec<(&'static str, Member)>,
    main_table: Option<RecordBatch>,
}

enum Block {
    Title(String),
    Text(String),
    Item { number: i64, headline: String, text: String, query: String },
    Section(Section),
}

enum Member {
    Rows(RecordBatch),
    Object(RecordBatch),
    /// Each column of the one row is a member of its own.
    Spread(RecordBatch),
    Nested(serde_json::Value),
}

impl Document {
    /// Starts a new part, after an empty line.
    pub(crate) fn title(&mut self, title: impl Into<String>) {
        self.blocks.push(Block::Title(title.into()));
    }

    pub(crate) fn text(&mut self, text: impl Into<String>) {
        self.blocks.push(Block::Text(text.into()));
    }

    /// An entry of a numbered list, with the SQL that backs it.
    pub(crate) fn item(&mut self, number: i64, headline: String, text: String, query: &str) {
        self.blocks.push(Block::Item { number, headline, text, query: query.to_owned() });
    }

    pub(crate) fn section(&mut self, section: Section) {
        self.blocks.push(Block::Section(section));
    }

    /// Adds `rows` to the JSON, under their table's name.
    pub(crate) fn data<R: Row>(&mut self, rows: &[R]) {
        self.data_as(R::TABLE, rows);
    }

    pub(crate) fn data_as<R: Row>(&mut self, key: &'static str, rows: &[R]) {
        self.members.push((key, Member::Rows(R::to_batch(rows))));
    }

    /// Adds the columns of `row` to the top level of the JSON.
    pub(crate) fn members<R: Row>(&mut self, row: &R) {
        self.members.push((R::TABLE, Member::Spread(R::to_batch(std::slice::from_ref(row)))));
    }

    /// Like [`Self::data`], and also what CSV prints.
    pub(crate) fn main_data<R: Row>(&mut self, rows: &[R]) {
        self.main_data_as(R::TABLE, rows);
    }

    pub(crate) fn main_data_as<R: Row>(&mut self, key: &'static str, rows: &[R]) {
        self.data_as(key, rows);
        self.main_table = Some(R::to_batch(rows));
    }

    /// Like [`Self::data`], for a table of one row.
    pub(crate) fn object<R: Row>(&mut self, row: &R) {
        self.members.push((R::TABLE, Member::Object(R::to_batch(std::slice::from_ref(row)))));
    }

    /// Adds to the JSON what has a shape that no table has.
    pub(crate) fn nested(&mut self, key: &'static str, value: serde_json::Value) {
        self.members.push((key, Member::Nested(value)));
    }

    /// Sets what CSV prints, and adds nothing to the JSON.
    pub(crate) fn csv<R: Row>(&mut self, rows: &[R]) {
        self.main_table = Some(R::to_batch(rows));
    }

    pub(crate) fn print(&self, format: Format) -> io::Result<()> {
        self.write(&mut stdout(), format)
    }

    pub(crate) fn write(&self, out: &mut dyn Write, format: Format) -> io::Result<()> {
        match (format, &self.main_table) {
            (Format::Table, _) => self.write_terminal(out, terminal_width())?,
            (Format::Markdown, _) => self.write_markdown(out)?,
            (Format::Json, _) => self.write_json(out)?,
            (Format::Csv, Some(table)) => {
                let mut writer = BatchWriter::new(out, format, table.schema());
                writer.write(table)?;
                writer.finish()?;
            }
            (Format::Csv, None) => {}
        }
        out.flush()
    }

    /// What a terminal would show, with no colour and nothing cut.
    pub(crate) fn write_plain(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut styled = Vec::new();
        self.write_terminal(&mut styled, None)?;
        out.write_all(&anstream::adapter::strip_bytes(&styled).into_vec())
    }

    fn write_terminal(&self, out: &mut dyn Write, width: Option<usize>) -> io::Result<()> {
        let [bold, dim] = [Style::new().bold(), Style::new().dimmed()].map(super::styled);
        let prose_width = width.unwrap_or(usize::MAX).min(MAX_PROSE_WIDTH);
        let lines = |text| wrapped(&printable(text), prose_width).join("\n");
        let indented =
            |text| wrapped(&printable(text), prose_width.saturating_sub(3)).join("\n   ");
        for (index, block) in self.blocks.iter().enumerate() {
            match block {
                Block::Title(title) => {
                    writeln!(
                        out,
                        "{}{bold}{}{bold:#}",
                        if index > 0 { "\n" } else { "" },
                        lines(title)
                    )?;
                }
                Block::Text(text) => writeln!(out, "{}", lines(text))?,
                Block::Item { number, headline, text, query } => {
                    writeln!(out, "{number}. {bold}{}{bold:#}", indented(headline))?;
                    writeln!(out, "   {}\n   {dim}{}{dim:#}", indented(text), printable(query))?;
                }
                Block::Section(section) => {
                    let (headings, rows) = section.fitted(width);
                    let grid = Grid::fit(headings, &rows, width);
                    grid.write_header(out)?;
                    rows.iter().try_for_each(|row| grid.write_row(out, row))?;
                }
            }
        }
        Ok(())
    }

    fn write_markdown(&self, out: &mut dyn Write) -> io::Result<()> {
        for (index, block) in self.blocks.iter().enumerate() {
            if index > 0 {
                writeln!(out)?;
            }
            match block {
                Block::Title(title) => {
                    writeln!(
                        out,
                        "{} {}",
                        if index == 0 { "##" } else { "###" },
                        markdown(&printable(title))
                    )?;
                }
                Block::Text(text) => writeln!(out, "{}", markdown(&printable(text)))?,
                Block::Item { number, headline, text, query } => {
                    let [headline, text] = [headline, text].map(|text| markdown(&printable(text)));
                    // An indented block is code whatever it holds, which backticks are not.
                    writeln!(
                        out,
                        "{number}. **{headline}.** {text}\n\n       {}",
                        printable(query)
                    )?;
                }
                Block::Section(section) => {
                    let (headings, rows) = section.fitted(None);
                    grid::write_markdown_header(out, &headings)?;
                    rows.iter().try_for_each(|row| grid::write_markdown_row(out, row))?;
                }
            }
        }
        Ok(())
    }

    fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        for (index, (key, member)) in self.members.iter().enumerate() {
            write!(out, "{}\n  ", if index == 0 { "{" } else { "," })?;
            if !matches!(member, Member::Spread(_)) {
                write!(out, "{}: ", json::string(key))?;
            }
            match member {
                Member::Spread(row) => {
                    write!(
                        out,
                        "{}",
                        json::Objects::new(row.schema_ref(), row)?.members(0, ",\n  ")?
                    )?;
                }
                Member::Object(row) => json::Objects::new(row.schema_ref(), row)?.write(out, 0)?,
                Member::Nested(value) => write!(out, "{}", json::nested(value))?,
                Member::Rows(rows) if rows.num_rows() == 0 => write!(out, "[]")?,
                Member::Rows(rows) => {
                    let objects = json::Objects::new(rows.schema_ref(), rows)?;
                    for row in 0..rows.num_rows() {
                        write!(out, "{}\n    ", if row == 0 { "[" } else { "," })?;
                        objects.write(out, row)?;
                    }
                    write!(out, "\n  ]")?;
                }
            }
        }
        writeln!(out, "\n}}")
    }
}
