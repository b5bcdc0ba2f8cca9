//! Sections in the terminal and as Markdown.

use std::io::{self, Write};

use anstyle::Style;
use itertools::Itertools;
use rtl_web::{Block, Card, Cell, Ranked, Table};

use super::grid::{self, Grid, Heading};
use super::text::{markdown, wrapped};
use super::{printable, styled};

const MAX_PROSE_WIDTH: usize = 100;
/// Optional columns give way before names are cut to less than this.
const COMFORTABLE_TEXT_WIDTH: usize = 36;

pub(super) struct Printer<'out> {
    pub(super) out: &'out mut dyn Write,
    pub(super) is_markdown: bool,
    /// None where nothing is cut.
    pub(super) width: Option<usize>,
    pub(super) last: Printed,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Printed {
    Nothing,
    Title,
    Other,
}

impl Printer<'_> {
    pub(super) fn blocks(&mut self, blocks: &[Block]) -> io::Result<()> {
        blocks.iter().try_for_each(|block| self.block(block))
    }

    fn block(&mut self, block: &Block) -> io::Result<()> {
        match block {
            Block::Subject(parts) => {
                self.title(&Vec::from_iter(parts.iter().map(text)).join(" · "))
            }
            Block::Headline(text) if self.last == Printed::Title => self.text(text),
            Block::Headline(text) | Block::Heading(text) => self.title(text),
            Block::Lead(text) | Block::Text(text) | Block::Code(text) => self.text(text),
            Block::Notice(_, lead, text, _) => self.text(format!("{lead} {text}").trim()),
            Block::Hints(hints) => {
                hints.iter().try_for_each(|it| self.text(&format!("Hint: {it}")))
            }
            Block::Runs(runs) => runs.iter().try_for_each(|[letter, name, description]| {
                self.text(&format!("{letter}: {name} ({description})"))
            }),
            Block::Figures(figures) => figures
                .iter()
                .try_for_each(|it| self.text(&format!("{}: {} ({})", it.label, it.value, it.note))),
            Block::Readings(readings) if !readings.is_empty() => {
                let headings =
                    ["Metric", "Value"].map(|it| Heading { title: it.into(), numeric: false });
                let rows = readings.iter().map(|(name, value)| vec![name.clone(), value.clone()]);
                self.grid(headings.into(), &Vec::from_iter(rows))
            }
            Block::Shares(bar) => self.text(&bar.in_words()),
            Block::Ranking(items) => {
                items.iter().zip(1..).try_for_each(|(it, rank)| self.ranked(rank, it))
            }
            Block::Table(table) => self.table(table),
            Block::Card(card) => self.card(card),
            Block::Cards(cards) => cards.iter().try_for_each(|card| self.card(card)),
            Block::Choice { blocks, .. } => self.blocks(blocks),
            Block::Intro(_)
            | Block::Links(_)
            | Block::Readings(_)
            | Block::Selector(..)
            | Block::Chart(_)
            | Block::Picture(_) => Ok(()),
        }
    }

    /// Markdown sets every block apart, and the terminal only titles.
    fn begin(&mut self, next: Printed) -> io::Result<()> {
        let last = std::mem::replace(&mut self.last, next);
        let is_apart = self.is_markdown || (next == Printed::Title && last != Printed::Title);
        if is_apart && last != Printed::Nothing { writeln!(self.out) } else { Ok(()) }
    }

    fn prose(&self, text: &str, indent: &str) -> String {
        let width =
            self.width.unwrap_or(usize::MAX).min(MAX_PROSE_WIDTH).saturating_sub(indent.len());
        match self.is_markdown {
            true => markdown(&printable(text)),
            false => wrapped(&printable(text), width).join(&format!("\n{indent}")),
        }
    }

    pub(super) fn title(&mut self, title: &str) -> io::Result<()> {
        let (title, bold) = (self.prose(title, ""), styled(Style::new().bold()));
        let level = if self.last == Printed::Nothing { "##" } else { "###" };
        self.begin(Printed::Title)?;
        match self.is_markdown {
            true => writeln!(self.out, "{level} {title}"),
            false => writeln!(self.out, "{bold}{title}{bold:#}"),
        }
    }

    fn text(&mut self, text: &str) -> io::Result<()> {
        let text = self.prose(text, "");
        self.begin(Printed::Other)?;
        writeln!(self.out, "{text}")
    }

    fn ranked(&mut self, rank: usize, item: &Ranked) -> io::Result<()> {
        let stake = item
            .stake
            .as_ref()
            .map(|(time, share)| format!(": {time} per GPU, {share} of the time"));
        let title = self.prose(&(item.title.clone() + &stake.unwrap_or_default()), "   ");
        let prediction = item.prediction.as_ref().map(|it| format!(" {it}")).unwrap_or_default();
        let text = self.prose(&format!("{} {}{prediction}", item.evidence, item.advice), "   ");
        let indent = if self.is_markdown { "\n       " } else { "\n   " };
        let query = item.command.iter().chain([&item.query]).map(|it| printable(it)).join(indent);
        let [bold, dim] = [Style::new().bold(), Style::new().dimmed()].map(styled);
        self.begin(Printed::Other)?;
        match self.is_markdown {
            // An indented block is code whatever it holds, which backticks are not.
            true => writeln!(self.out, "{rank}. **{title}.** {text}\n\n       {query}"),
            false => writeln!(
                self.out,
                "{rank}. {bold}{title}{bold:#}\n   {text}\n   {dim}{query}{dim:#}"
            ),
        }
    }

    fn card(&mut self, card: &Card) -> io::Result<()> {
        match (&*card.title, &*card.note) {
            ("", _) => {}
            (title, "") => self.title(title)?,
            (title, note) => self.title(&format!("{title}: {note}"))?,
        }
        self.blocks(&card.blocks)
    }

    fn table(&mut self, table: &Table) -> io::Result<()> {
        let row = |row: usize| table.columns.iter().map(move |column| &column.cells[row]);
        if table.is_list {
            return (0..table.shown_rows()).try_for_each(|index| {
                let part = |is_prose| {
                    Vec::from_iter(row(index).filter(|it| it.is_prose() == is_prose).map(text))
                };
                self.text(&format!("{}: {}", part(false).join(" "), part(true).join(" ")))
            });
        }
        let mut rows = Vec::from_iter(
            (0..table.shown_rows()).map(|index| Vec::from_iter(row(index).map(text))),
        );
        let mut headings = Vec::from_iter(table.columns.iter().map(|column| Heading {
            title: printable(&column.heading).into(),
            numeric: column.cells[0].is_number(),
        }));
        for (column, _) in table.columns.iter().enumerate().rev().filter(|(_, it)| it.is_optional) {
            let needed = || Grid::width_needed(&headings, &rows, COMFORTABLE_TEXT_WIDTH);
            if self.width.is_some_and(|width| needed() > width) {
                headings.remove(column);
                rows.iter_mut().for_each(|row| drop(row.remove(column)));
            }
        }
        self.grid(headings, &rows)?;
        table.part(rows.len()).iter().try_for_each(|part| self.text(&format!("The {part}.")))?;
        table.details.iter().try_for_each(|card| self.card(card))
    }

    fn grid(&mut self, headings: Vec<Heading>, rows: &[Vec<String>]) -> io::Result<()> {
        self.begin(Printed::Other)?;
        if self.is_markdown {
            grid::write_markdown_header(self.out, &headings)?;
            return rows.iter().try_for_each(|row| grid::write_markdown_row(self.out, row));
        }
        let grid = Grid::fit(headings, rows, self.width);
        grid.write_header(self.out)?;
        rows.iter().try_for_each(|row| grid.write_row(self.out, row))
    }
}

fn text(cell: &Cell) -> String {
    printable(cell.text.as_deref().unwrap_or("-")).into()
}
