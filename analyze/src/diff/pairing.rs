//! Finds which kernel of B is which of A, though a retune or a recompile has renamed it.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::on_both;
use crate::Analysis;
use crate::names::stem;

/// How far the calls of two kernels may differ, as a factor, if they have one stem,
const LIKE_CALLS: f64 = 1.1;
/// and if they have not.
const SAME_CALLS: f64 = 1.02;
/// Bounds the work on a tuning run, with its thousands of variants of one kernel.
const MAX_CANDIDATES: usize = 256;

/// One kernel: its name keys in each run, of which an added or removed kernel has none in one.
#[derive(Clone, Debug, Default)]
pub(super) struct Pair {
    pub(super) keys: [Vec<usize>; 2],
    pub(super) by: Evidence,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Evidence {
    #[default]
    Symbol,
    Stem,
    Position,
}

impl Evidence {
    pub(super) fn as_str(self) -> &'static str {
        match self {
            Self::Symbol => "symbol",
            Self::Stem => "stem",
            Self::Position => "position",
        }
    }
}

impl Pair {
    /// The run and key of the name that it goes by: B's, where B has it.
    pub(super) fn latest(&self) -> (usize, usize) {
        let side = usize::from(!self.keys[1].is_empty());
        (side, self.keys[side][0])
    }

    pub(super) fn is_shared(&self) -> bool {
        self.keys.iter().all(|keys| !keys.is_empty())
    }
}

/// Pairs names that demangle alike. `rates` has each name's calls for a like amount of work; a name
/// with none is in no pair.
pub(super) fn same_symbols(runs: [&Analysis; 2], rates: &[Vec<f64>; 2]) -> Vec<Pair> {
    let mut by_symbol = BTreeMap::<_, Pair>::new();
    for (side, run) in runs.iter().enumerate() {
        for (key, name) in run.names().iter().enumerate().filter(|&(key, _)| rates[side][key] > 0.0)
        {
            by_symbol.entry(&*name.demangled).or_default().keys[side].push(key);
        }
    }
    // Inductor numbers its kernels in order, so one more gives the others each other's names.
    let family = |symbol: &str| symbol.starts_with("triton_").then(|| stem(symbol));
    let unshared = by_symbol.iter().filter(|(_, pair)| !pair.is_shared());
    let renumbered: BTreeSet<_> = unshared.filter_map(|(symbol, _)| family(symbol)).collect();
    let mut pairs = Vec::new();
    for (symbol, pair) in by_symbol {
        if pair.is_shared() && family(symbol).is_some_and(|family| renumbered.contains(&family)) {
            let [a, b] = pair.keys;
            pairs.extend([[a, Vec::new()], [Vec::new(), b]].map(|keys| Pair { keys, by: pair.by }));
        } else {
            pairs.push(pair);
        }
    }
    pairs
}

/// Like [`same_symbols`], and then pairs what is left by stem, and by position.
pub(super) fn pair(runs: [&Analysis; 2], rates: &[Vec<f64>; 2]) -> Vec<Pair> {
    let pairs = same_symbols(runs, rates);
    let lacks = |side: usize| pairs.iter().any(|pair| pair.keys[side].is_empty());
    if !(lacks(0) && lacks(1)) {
        return pairs;
    }
    let mut in_b = vec![None; rates[0].len()];
    for pair in &pairs {
        pair.keys[0].iter().for_each(|&key| in_b[key] = pair.keys[1].first().copied());
    }
    let positions = on_both(|side| positions(runs[side]));
    let mut matcher = Matcher { runs, rates, positions, in_b, pairs };
    matcher.match_up(Evidence::Stem);
    matcher.match_up(Evidence::Position);
    matcher.pairs
}

#[derive(Clone, Copy, Default)]
struct Position {
    /// Its first op.
    first: Option<usize>,
    /// The name that comes before it, if one does in most of its calls.
    after: Option<usize>,
    lead: usize,
}

fn positions(run: &Analysis) -> Vec<Position> {
    let ops = &run.trace().ops;
    let mut positions = vec![Position::default(); run.names().len()];
    for op in ops.rows() {
        let position = &mut positions[ops.name_key(op)];
        position.first.get_or_insert(op);
        // Boyer and Moore's majority vote.
        let before = op.checked_sub(1).map(|before| ops.name_key(before));
        if position.lead == 0 {
            position.after = before;
        }
        position.lead =
            if position.after == before { position.lead + 1 } else { position.lead - 1 };
    }
    positions
}

struct Matcher<'a> {
    runs: [&'a Analysis; 2],
    rates: &'a [Vec<f64>; 2],
    positions: [Vec<Position>; 2],
    /// For each name key of A, its counterpart so far.
    in_b: Vec<Option<usize>>,
    pairs: Vec<Pair>,
}

impl Matcher<'_> {
    /// Takes A's lone kernels in the order in which they first ran, so that a kernel's predecessor
    /// has mostly been paired before it.
    fn match_up(&mut self, by: Evidence) {
        let [in_a, in_b] = [0, 1].map(|side| self.lone(side, by));
        let mut groups = BTreeMap::<_, (usize, VecDeque<usize>)>::new();
        in_a.iter().for_each(|(_, group)| groups.entry(group).or_default().0 += 1);
        in_b.iter().for_each(|(pair, group)| groups.entry(group).or_default().1.push_back(*pair));
        for (a, group) in &in_a {
            let Some((left, candidates)) = groups.get_mut(group) else { continue };
            let alone = *left == 1 && candidates.len() == 1;
            *left -= 1;
            let chosen = self.choose(*a, candidates, by, alone);
            let Some(b) = chosen.and_then(|place| candidates.remove(place)) else { continue };
            let keys = std::mem::take(&mut self.pairs[b].keys[1]);
            let pair = &mut self.pairs[*a];
            pair.keys[0].iter().for_each(|&key| self.in_b[key] = Some(keys[0]));
            (pair.keys[1], pair.by) = (keys, by);
        }
        self.pairs.retain(|pair| pair.keys.iter().any(|keys| !keys.is_empty()));
    }

    /// The pairs that only `side` has, each with what its counterpart must share.
    fn lone(&self, side: usize, by: Evidence) -> Vec<(usize, (String, String))> {
        let lone = self.pairs.iter().enumerate().filter(|(_, pair)| pair.keys[1 - side].is_empty());
        let grouped = lone.filter_map(|(index, pair)| {
            let name = &self.runs[side].names()[pair.keys[side][0]];
            let stem = match by {
                Evidence::Stem => Some(stem(&name.demangled)).filter(|stem| !stem.is_empty()),
                _ => (name.category != "other").then(String::new),
            };
            Some((index, (name.category.clone(), stem?)))
        });
        let mut grouped: Vec<_> = grouped.collect();
        grouped.sort_by_key(|&(pair, _)| self.position(side, pair).first);
        grouped
    }

    fn position(&self, side: usize, pair: usize) -> Position {
        self.positions[side][self.pairs[pair].keys[side][0]]
    }

    fn choose(
        &self,
        a: usize,
        candidates: &VecDeque<usize>,
        by: Evidence,
        alone: bool,
    ) -> Option<usize> {
        let rate = |side: usize, pair: usize| -> f64 {
            self.pairs[pair].keys[side].iter().map(|&key| self.rates[side][key]).sum()
        };
        let calls_within = |b: usize, factor: f64| {
            let (a, b) = (rate(0, a), rate(1, b));
            a.max(b) <= factor * a.min(b)
        };
        let after = self.position(0, a).after.and_then(|key| self.in_b[key]);
        let in_place = |b: usize| after.is_some() && after == self.position(1, b).after;
        let fits = |b: usize| match by {
            Evidence::Stem => calls_within(b, LIKE_CALLS) || (alone && in_place(b)),
            _ => calls_within(b, SAME_CALLS) && (alone || in_place(b)),
        };
        let fitting = candidates.iter().take(MAX_CANDIDATES).enumerate().filter(|&(_, &b)| fits(b));
        fitting.min_by_key(|&(_, &b)| !in_place(b)).map(|(place, _)| place)
    }
}
