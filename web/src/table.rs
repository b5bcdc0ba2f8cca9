//! Tables, which `static/table.js` sorts, filters and folds.

mod cell;

use std::fmt;

use askama::Template;
use rtl_analyze::units;

pub(crate) use cell::Cell;

type Draw<'a, Row, Drawn> = Box<dyn Fn(&Row) -> Drawn + 'a>;

/// Shows the first of `rows`, as many as fit its limits, and says how many it left out.
pub(crate) struct Table<'a, Row> {
    /// What one row is, such as `kernel`.
    noun: &'static str,
    rows: &'a [Row],
    columns: Vec<(&'static str, Draw<'a, Row, Cell>)>,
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
        self.columns.push((heading, Box::new(cell)));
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

    fn cells(&self, row: &Row) -> Vec<Cell> {
        self.columns.iter().map(|(_, cell)| cell(row)).collect()
    }

    fn drawn_rows(&self) -> Vec<String> {
        let mut bytes = 0;
        let drawn = self.rows.iter().take(self.max_rows).enumerate().map(|(index, row)| {
            RowView {
                cells: self.cells(row),
                detail: self.detail.as_ref().map(|detail| detail(index)),
            }
            .to_string()
        });
        let fits = |row: &String| {
            bytes += row.len();
            bytes <= self.max_bytes
        };
        drawn.take_while(fits).collect()
    }
}

impl<Row> fmt::Display for Table<'_, Row> {
    fn fmt(&self, page: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(first) = self.rows.first() else { return Ok(()) };
        let headings = self.columns.iter().zip(self.cells(first)).map(|(&(text, _), cell)| {
            Heading { text, class: cell.class(), sorted: self.sorted_by == Some(text) }
        });
        let rows = self.drawn_rows();
        let left_out = (rows.len() < self.rows.len()).then(|| {
            format!(
                "To stay small, this table has the {} {} of {}; the other {} are left out, but count in every total.",
                if self.sorted_by.is_some() { "largest" } else { "first" },
                units::count(rows.len() as i64),
                units::counted(self.rows.len() as i64, self.noun),
                units::count((self.rows.len() - rows.len()) as i64),
            )
        });
        TableView {
            noun: self.noun,
            filter: self.filter,
            headings: headings.collect(),
            rows,
            left_out,
        }
        .fmt(page)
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
