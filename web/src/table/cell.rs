use std::fmt::Write;

use askama::Template;
use rtl_analyze::units;

use crate::palette::{Colour, Palette};
use crate::text::{capitalised, category_name, clip, label};
use crate::widgets::UNKNOWN;

const PROSE_CHARS: usize = 2_000;

#[derive(Template)]
#[template(path = "table_cell.html")]
pub(crate) struct Cell {
    text: String,
    look: Look,
    /// What a number sorts by.
    pub(super) value: Option<f64>,
    pub(super) link: Option<String>,
}

enum Look {
    Text,
    Prose,
    Name,
    Number,
    Tag(Colour),
    Bar(Colour),
    /// An SVG path, and its width.
    Outline(Colour, String, usize),
}

impl Cell {
    /// A few words, on one line.
    pub(crate) fn text<'a>(text: impl Into<Option<&'a str>>) -> Self {
        Self {
            text: label(text.into().unwrap_or(UNKNOWN)),
            look: Look::Text,
            value: None,
            link: None,
        }
    }

    /// Sentences, which wrap.
    pub(crate) fn prose(text: &str) -> Self {
        Self {
            text: clip(text, PROSE_CHARS).into_owned(),
            look: Look::Prose,
            value: None,
            link: None,
        }
    }

    /// An identifier.
    pub(crate) fn name<'a>(name: impl Into<Option<&'a str>>) -> Self {
        Self { look: Look::Name, ..Self::text(name) }
    }

    /// A label behind its colour.
    pub(crate) fn tag(text: &str, colour: Colour) -> Self {
        Self { look: Look::Tag(colour), ..Self::text(text) }
    }

    pub(crate) fn category(palette: &Palette, category: &str) -> Self {
        Self::tag(&capitalised(&category_name(category)), palette.category(category))
    }

    pub(crate) fn number(value: Option<f64>, format: impl Fn(f64) -> String) -> Self {
        Self {
            text: value.map_or_else(|| UNKNOWN.to_owned(), format),
            look: Look::Number,
            value,
            link: None,
        }
    }

    pub(crate) fn count(count: i64) -> Self {
        Self::number(Some(count as f64), |_| units::count(count))
    }

    pub(crate) fn duration(ns: i64) -> Self {
        Self::statistic(ns as f64)
    }

    /// A mean, percentile or deviation of durations.
    pub(crate) fn statistic(ns: impl Into<Option<f64>>) -> Self {
        Self::number(ns.into(), units::duration)
    }

    pub(crate) fn bytes(bytes: Option<i64>) -> Self {
        Self::number(bytes.map(|bytes| bytes as f64), |bytes| units::bytes(bytes as i64))
    }

    pub(crate) fn percent(percent: Option<f64>) -> Self {
        Self::number(percent, units::percent)
    }

    pub(crate) fn change(ns: Option<i64>) -> Self {
        Self::number(ns.map(|ns| ns as f64), units::signed_duration)
    }

    pub(crate) fn change_percent(percent: Option<f64>) -> Self {
        Self::number(percent, units::signed_percent)
    }

    /// A percentage beside a bar of that length.
    pub(crate) fn share(percent: Option<f64>, colour: Colour) -> Self {
        Self { look: Look::Bar(colour), ..Self::percent(percent) }
    }

    /// A histogram the size of a word, which `caption` describes.
    pub(crate) fn histogram(counts: &[i64], colour: Colour, caption: String) -> Self {
        const HEIGHT: u64 = 20;
        let tallest = counts.iter().copied().max().unwrap_or(0).max(1).unsigned_abs();
        // A few bins stay narrow, so that one call does not read as a broad spread.
        let width = counts.len().max(16);
        let mut path = format!("M{} {HEIGHT}", (width - counts.len()) / 2);
        for count in counts {
            let _ =
                write!(path, "V{}h1", HEIGHT - (count.unsigned_abs() * HEIGHT).div_ceil(tallest));
        }
        Self {
            text: caption,
            look: Look::Outline(colour, format!("{path}V{HEIGHT}z"), width),
            value: None,
            link: None,
        }
    }

    /// Leads to `address`, if there is one and the cell has something to show.
    pub(crate) fn linked(self, address: impl Into<Option<String>>) -> Self {
        Self { link: address.into().filter(|_| self.is_known()), ..self }
    }

    pub(super) fn is_known(&self) -> bool {
        self.text != UNKNOWN
    }

    pub(super) fn class(&self) -> &'static str {
        match self.look {
            Look::Text | Look::Tag(_) => "text",
            Look::Prose => "prose",
            Look::Name => "name",
            Look::Number => "number",
            Look::Bar(_) => "share",
            Look::Outline(..) => "picture",
        }
    }
}
