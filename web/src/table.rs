//! Tables, which `static/table.js` sorts, filters and folds.

mod cell;

use std::fmt;

use askama::Template;
use rtl_analyze::units;

pub(crate) use cell::Cell;

struct Column<'a, Row> {
    heading: &'static str,
    cell: Box<dyn Fn(&Row) -> Cell + 'a>,
}

/// Shows the first of `rows`, as many as fit its limits, and says how many it left out.
pub(crate) struct Table<'a, Row> {
    /// What one row is, such as `kernel`.
    noun: &'static str,
    rows: &'a [Row],
    columns: Vec<Column<'a, Row>>,
    detail: Option<Box<dyn Fn(usize) -> String + 'a>>,
    sorted_by: Option<&'static str>,
    filter: bool,
    max_rows: usize,
    max_bytes: usize,
}

impl<'a, Row> Table<'a, Row> {
    pub(crate) fn new(noun: &'static str, rows: &'a [Row]) -> Self {
        let (columns, max_rows, max_bytes) = (Vec::new(), 256, 200_000);
        Self {
            noun,
            rows,
            columns,
            detail: None,
            sorted_by: None,
            filter: false,
            max_rows,
            max_bytes,
        }
    }

    pub(crate) fn column(
        mut self,
        heading: &'static str,
        cell: impl Fn(&Row) -> Cell + 'a,
    ) -> Self {
        self.columns.push(Column { heading, cell: Box::new(cell) });
        self
    }

    /// What opens under a row, by the row's index, when its first cell is pressed.
    pub(crate) fn detail<Detail: Template>(self, detail: impl Fn(usize) -> Detail + 'a) -> Self {
        Self { detail: Some(Box::new(move |row| detail(row).to_string())), ..self }
    }

    /// Says that the rows come largest first by this column.
    pub(crate) fn sorted_by(self, heading: &'static str) -> Self {
        Self { sorted_by: Some(heading), ..self }
    }

    /// Adds a search box, if there are rows enough to need one.
    pub(crate) fn with_filter(self) -> Self {
        Self { filter: self.rows.len() > 1, ..self }
    }

    pub(crate) fn limited_to(self, max_rows: usize, max_bytes: usize) -> Self {
        Self { max_rows, max_bytes, ..self }
    }

    /// A column of which the trace knows nothing is not worth its room.
    fn known_columns(&self) -> Vec<&Column<'a, Row>> {
        let rows = || self.rows.iter().take(self.max_rows);
        self.columns
            .iter()
            .filter(|column| rows().any(|row| (column.cell)(row).is_known()))
            .collect()
    }

    fn drawn_rows(&self, columns: &[&Column<'a, Row>]) -> Vec<String> {
        let drawn = self.rows.iter().take(self.max_rows).enumerate().map(|(index, row)| {
            let cells = columns.iter().map(|column| (column.cell)(row)).collect();
            RowView { cells, detail: self.detail.as_ref().map(|detail| detail(index)) }.to_string()
        });
        let mut bytes = 0;
        let fits = |row: &String| {
            bytes += row.len();
            bytes <= self.max_bytes
        };
        drawn.take_while(fits).collect()
    }

    fn left_out(&self, shown: usize) -> Option<String> {
        let [shown, all] = [shown, self.rows.len()].map(|rows| rows as i64);
        let which = if self.sorted_by.is_some() { "largest" } else { "first" };
        (shown < all).then(|| {
            format!(
                "To keep the file small, this table has the {which} {} of {} rows. The rest count \
                 in every total.",
                units::count(shown),
                units::count(all),
            )
        })
    }
}

impl<Row> fmt::Display for Table<'_, Row> {
    fn fmt(&self, page: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(first) = self.rows.first() else { return Ok(()) };
        let columns = self.known_columns();
        let heading = |column: &&Column<'_, Row>| Heading {
            text: column.heading,
            class: (column.cell)(first).class(),
            sorted: self.sorted_by == Some(column.heading),
        };
        let headings = columns.iter().map(heading).collect();
        let rows = self.drawn_rows(&columns);
        let left_out = self.left_out(rows.len());
        TableView { noun: self.noun, filter: self.filter, headings, rows, left_out }.fmt(page)
    }
}

struct Heading {
    text: &'static str,
    class: &'static str,
    sorted: bool,
}

#[derive(Template)]
#[template(path = "table.html")]
struct TableView {
    noun: &'static str,
    filter: bool,
    headings: Vec<Heading>,
    rows: Vec<String>,
    left_out: Option<String>,
}

#[derive(Template)]
#[template(path = "table_row.html")]
struct RowView {
    cells: Vec<Cell>,
    detail: Option<String>,
}
