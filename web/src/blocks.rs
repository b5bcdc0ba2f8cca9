//! What a section is made of. A section says what it shows, once; `html.rs` draws that as a page, and
//! the binary's `render` prints it for the terminal and as Markdown.

mod cell;
mod table;

pub use cell::Cell;
pub(crate) use cell::Look;
pub(crate) use table::TableBuilder;
pub use table::{Column, Table};

use crate::chart::Chart;
use crate::palette::Colour;
use crate::widgets::{Figure, ShareBar};

/// What a section is made for, so that it makes nothing that will not be seen.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Medium {
    /// The terminal or Markdown, whose long tables stop at `limit` rows unless that is zero.
    Text {
        limit: usize,
    },
    Page,
    /// A page of the workbench, whose numbers lead to the ops behind them.
    Served,
}

impl Medium {
    pub(crate) fn is_page(self) -> bool {
        !matches!(self, Self::Text { .. })
    }

    pub(crate) fn on_page<T>(self, make: impl FnOnce() -> T) -> Option<T> {
        self.is_page().then(make)
    }

    /// As many of `rows` as the reader asked for.
    pub fn top<T>(self, rows: &[T]) -> &[T] {
        match self {
            Self::Text { limit: limit @ 1.. } => first(rows, limit),
            _ => rows,
        }
    }
}

pub(crate) fn first<T>(rows: &[T], count: usize) -> &[T] {
    &rows[..rows.len().min(count)]
}

/// A part of a page, with an entry in its navigation.
pub struct Section {
    pub(crate) id: String,
    pub(crate) entry: String,
    pub blocks: Vec<Block>,
    /// Included once, after the shell's own.
    pub(crate) styles: &'static [&'static str],
    /// Run once, after the shell's own.
    pub(crate) scripts: &'static [&'static str],
}

pub enum Block {
    /// What the headline is about.
    Subject(Vec<Cell>),
    Headline(String),
    Lead(String),
    Heading(String),
    /// How to read a page's section. Backticks mark code, so it holds no text from a trace.
    Intro(String),
    Text(String),
    /// Its colour, its first words, the rest, and a label and an address to go to.
    Notice(Colour, String, String, Option<(&'static str, String)>),
    Code(String),
    /// Things to try.
    Hints(Vec<String>),
    /// Each one's label and address.
    Links(Vec<(&'static str, String)>),
    /// Each one's name and value.
    Readings(Vec<(String, String)>),
    /// Each one's letter, name and description.
    Runs(Vec<[String; 3]>),
    Ranking(Vec<Ranked>),
    Figures(Vec<Figure>),
    Shares(ShareBar),
    Table(Table),
    Card(Card),
    /// Side by side, where there is room.
    Cards(Vec<Card>),
    /// A label and its options, of which each shows the [`Self::Choice`]s of its index.
    Selector(&'static str, Vec<String>),
    Choice {
        index: usize,
        needs_script: bool,
        blocks: Vec<Block>,
    },
    /// Markup that stands within a card's margins, and needs a script.
    Chart(String),
    /// Any other markup. Only a page shows either.
    Picture(String),
}

/// An entry of a numbered list, with the SQL that backs it.
pub struct Ranked {
    pub title: String,
    /// The time on the average GPU, and its share of the span.
    pub stake: Option<(String, String)>,
    /// What a fix would save, and its share of the run.
    pub(crate) gain: Option<(String, String)>,
    pub prediction: Option<String>,
    pub evidence: String,
    pub advice: String,
    pub query: String,
    /// The command that makes the prediction.
    pub command: Option<String>,
    pub(crate) links: Option<Block>,
}

#[derive(Default)]
pub struct Card {
    pub title: String,
    pub note: String,
    pub blocks: Vec<Block>,
    pub(crate) colour: Option<Colour>,
    pub(crate) legend: Vec<(String, Colour)>,
    /// A page shows only its title until that is pressed.
    pub(crate) is_folded: bool,
}

impl Section {
    pub(crate) fn new(id: &str, entry: &str) -> Self {
        Self { id: id.into(), entry: entry.into(), blocks: Vec::new(), styles: &[], scripts: &[] }
    }

    pub(crate) fn titled(id: &str, entry: &str, heading: &str) -> Self {
        Self::new(id, entry).with(Block::Heading(heading.into()))
    }

    pub(crate) fn intro(self, text: impl Into<String>) -> Self {
        self.with(Block::Intro(text.into()))
    }

    pub(crate) fn with(mut self, content: impl Content) -> Self {
        content.add_to(&mut self.blocks);
        self
    }
}

impl Card {
    pub(crate) fn new(title: impl Into<String>, note: impl Into<String>) -> Self {
        Self { title: title.into(), note: note.into(), ..Self::default() }
    }

    pub(crate) fn folded(title: &str) -> Self {
        Self { is_folded: true, ..Self::new(title, "") }
    }

    /// Adds `chart`, and its series to the legend.
    pub(crate) fn with_legend_of(mut self, chart: Chart) -> Self {
        self.legend.extend(chart.legend());
        self.with(chart)
    }

    pub(crate) fn with(mut self, content: impl Content) -> Self {
        content.add_to(&mut self.blocks);
        self
    }
}

impl Block {
    pub(crate) fn notice(colour: Colour, lead: &str, text: impl Into<String>) -> Self {
        Self::Notice(colour, lead.into(), text.into(), None)
    }

    pub(crate) fn warning(text: impl Into<String>) -> Self {
        Self::notice(Colour::WARNING, "", text)
    }

    pub(crate) fn picture(picture: impl askama::Template) -> Self {
        Self::Picture(picture.to_string())
    }
}

/// What a section or a card can hold. A table with no rows and a card with nothing in it add nothing.
pub(crate) trait Content {
    fn add_to(self, blocks: &mut Vec<Block>);
}

impl Content for Block {
    fn add_to(self, blocks: &mut Vec<Block>) {
        blocks.push(self);
    }
}

impl Content for &str {
    fn add_to(self, blocks: &mut Vec<Block>) {
        self.to_owned().add_to(blocks);
    }
}

impl Content for String {
    fn add_to(self, blocks: &mut Vec<Block>) {
        blocks.push(Block::Text(self));
    }
}

impl Content for Chart {
    fn add_to(self, blocks: &mut Vec<Block>) {
        blocks.push(Block::Chart(self.to_string()));
    }
}

impl Content for Card {
    fn add_to(self, blocks: &mut Vec<Block>) {
        blocks.extend((!self.blocks.is_empty()).then_some(Block::Card(self)));
    }
}

impl<T: Content> Content for Option<T> {
    fn add_to(self, blocks: &mut Vec<Block>) {
        self.into_iter().for_each(|content| content.add_to(blocks));
    }
}

impl<T: Content> Content for Vec<T> {
    fn add_to(self, blocks: &mut Vec<Block>) {
        self.into_iter().for_each(|content| content.add_to(blocks));
    }
}
