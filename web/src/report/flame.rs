//! A flame graph of the host's calls or stacks, which `static/flame.js` zooms.

use std::borrow::Cow;
use std::cmp::Reverse;

use askama::Template;
use rtl_analyze::units;

use crate::blocks::{Block, Section};
use crate::palette::Colour;
use crate::text::clip;

/// The widest frames are drawn, which keeps the file small.
const MAX_FRAMES: usize = 1200;
const ROW_HEIGHT: i64 = 20;
const NAME_CHARS: usize = 120;
/// Light enough for dark text in either theme.
const COLOURS: [Colour; 6] = [
    Colour("elementwise"),
    Colour("norm"),
    Colour("spare5"),
    Colour("copy"),
    Colour("spare2"),
    Colour("spare4"),
];

#[derive(Template)]
#[template(path = "report/flame.html")]
pub(super) struct Flame<'a> {
    title: &'static str,
    frames: Vec<Frame>,
    height: i64,
    domains: Vec<&'a str>,
    is_partial: bool,
}

struct Frame {
    /// In percent of the whole.
    from: f64,
    width: f64,
    y: i64,
    colour: Colour,
    name: String,
    figures: String,
}

/// A row of a tree whose ids count from 1, and in which a caller comes before its callees.
pub(super) struct Node<'a> {
    pub(super) id: i64,
    pub(super) parent_id: Option<i64>,
    pub(super) depth: i64,
    pub(super) domain: &'a str,
    pub(super) name: Cow<'a, str>,
    pub(super) ns: i64,
}

impl<'a> Flame<'a> {
    /// Nothing if no node lies within another. `more` ends the figures of the node in a row.
    pub(super) fn new(
        title: &'static str,
        tree: impl ExactSizeIterator<Item = Node<'a>>,
        more: impl Fn(usize) -> String,
    ) -> Option<Self> {
        // By id, where the next callee goes.
        let mut next = vec![0.0; tree.len() + 1];
        let mut nodes: Vec<_> = tree.filter(|node| node.ns > 0).collect();
        let whole: f64 = nodes.iter().filter(|it| it.depth == 0).map(|it| it.ns as f64).sum();
        // No callee is wider than its caller or comes before it, so callers stay first.
        nodes.sort_by_key(|node| Reverse(node.ns));
        let is_partial = nodes.len() > MAX_FRAMES;
        nodes.truncate(MAX_FRAMES);
        let deepest = nodes.iter().map(|node| node.depth).max().filter(|&depth| depth > 0)?;

        let (height, frames, domains) = ((deepest + 1) * ROW_HEIGHT, Vec::new(), Vec::new());
        let mut flame = Self { title, frames, height, domains, is_partial };
        for node in nodes {
            let (caller, width) = (node.parent_id.unwrap_or(0), 100.0 * node.ns as f64 / whole);
            let from = next[caller as usize];
            (next[caller as usize], next[node.id as usize]) = (from + width, from);
            flame.add(&node, from, width, &more(node.id as usize - 1));
        }
        Some(flame)
    }

    fn add(&mut self, node: &Node<'a>, from: f64, width: f64, more: &str) {
        let known = self.domains.iter().position(|&known| known == node.domain);
        let colour = COLOURS[known.unwrap_or(self.domains.len()) % COLOURS.len()];
        self.domains.extend(known.is_none().then_some(node.domain));
        let figures =
            format!("{} ({}){more}", units::duration(node.ns as f64), units::percent(width));
        let name = clip(&node.name, NAME_CHARS).into_owned();
        self.frames.push(Frame { from, width, y: node.depth * ROW_HEIGHT, colour, name, figures });
    }

    pub(super) fn added_to(self, section: Section) -> Section {
        let mut section = section.with(Block::picture(self));
        section.styles = &[include_str!("../../static/flame.css")];
        section.scripts = &[include_str!("../../static/flame.js")];
        section
    }

    fn legend(&self) -> impl Iterator<Item = (String, Colour)> {
        self.domains.iter().map(|domain| clip(domain, NAME_CHARS).into_owned()).zip(COLOURS)
    }
}
