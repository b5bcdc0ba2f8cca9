//! A flame graph of the host's calls, which `static/flame.js` zooms.

use std::cmp::Reverse;

use askama::Template;
use rtl_analyze::{CallNode, units};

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

impl<'a> Flame<'a> {
    /// Nothing if no call lies within another.
    pub(super) fn of(tree: &'a [CallNode]) -> Option<Self> {
        let roots = tree.iter().filter(|node| node.depth == 0);
        let whole = roots.map(|node| node.total_ns as f64).sum::<f64>();
        // No callee is wider than its caller or comes before it, so callers stay first.
        let mut nodes: Vec<_> = tree.iter().filter(|node| node.total_ns > 0).collect();
        nodes.sort_by_key(|node| Reverse(node.total_ns));
        let is_partial = nodes.len() > MAX_FRAMES;
        nodes.truncate(MAX_FRAMES);
        let deepest = nodes.iter().map(|node| node.depth).max().filter(|&depth| depth > 0)?;

        let (frames, domains) = (Vec::new(), Vec::new());
        let mut flame = Self { frames, height: (deepest + 1) * ROW_HEIGHT, domains, is_partial };
        // By id, where the next callee goes.
        let mut next = vec![0.0; tree.len() + 1];
        for node in nodes {
            let (caller, width) =
                (node.parent_id.unwrap_or(0), 100.0 * node.total_ns as f64 / whole);
            let from = next[caller as usize];
            (next[caller as usize], next[node.id as usize]) = (from + width, from);
            flame.add(node, from, width);
        }
        Some(flame)
    }

    fn add(&mut self, node: &'a CallNode, from: f64, width: f64) {
        let domain = node.domain.as_deref().unwrap_or("other");
        let known = self.domains.iter().position(|&known| known == domain);
        let colour = COLOURS[known.unwrap_or(self.domains.len()) % COLOURS.len()];
        self.domains.extend(known.is_none().then_some(domain));
        let figures = format!(
            "{} ({}), {} itself, in {}",
            units::duration(node.total_ns as f64),
            units::percent(width),
            units::duration(node.self_ns as f64),
            units::counted(node.calls, "call"),
        );
        let name = clip(node.name.as_deref().unwrap_or("(unnamed)"), NAME_CHARS).into_owned();
        self.frames.push(Frame { from, width, y: node.depth * ROW_HEIGHT, colour, name, figures });
    }

    fn legend(&self) -> impl Iterator<Item = (String, Colour)> {
        self.domains.iter().map(|domain| clip(domain, NAME_CHARS).into_owned()).zip(COLOURS)
    }
}
