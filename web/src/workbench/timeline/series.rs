//! The readings of one metric, whose extremes survive any zoom.

use std::ops::Range;

use super::track::Grid;

/// The readings in one cell.
pub(super) struct Point {
    /// Of the first.
    pub(super) time: i64,
    pub(super) low: f64,
    pub(super) high: f64,
    pub(super) last: f64,
}

pub(super) struct Series {
    times: Vec<i64>,
    /// A segment tree of the lowest and highest value. Its second half is the readings.
    extremes: Vec<(f64, f64)>,
}

fn wider(a: (f64, f64), b: (f64, f64)) -> (f64, f64) {
    (a.0.min(b.0), a.1.max(b.1))
}

impl Series {
    pub(super) fn new(mut readings: Vec<(i64, f64)>) -> Self {
        readings.sort_by_key(|&(time, _)| time);
        let mut extremes = vec![(0.0, 0.0); readings.len()];
        extremes.extend(readings.iter().map(|&(_, value)| (value, value)));
        for node in (1..readings.len()).rev() {
            extremes[node] = wider(extremes[2 * node], extremes[2 * node + 1]);
        }
        Self { times: readings.iter().map(|&(time, _)| time).collect(), extremes }
    }

    pub(super) fn whole(&self) -> Point {
        self.point(0..self.times.len())
    }

    fn point(&self, places: Range<usize>) -> Point {
        let leaves = self.times.len();
        let (mut left, mut right) = (leaves + places.start, leaves + places.end);
        let last = self.extremes[right - 1];
        let mut found = last;
        while left < right {
            if left % 2 == 1 {
                found = wider(found, self.extremes[left]);
            }
            if right % 2 == 1 {
                found = wider(found, self.extremes[right - 1]);
            }
            (left, right) = (left.div_ceil(2), right / 2);
        }
        Point { time: self.times[places.start], low: found.0, high: found.1, last: last.0 }
    }

    /// One for each cell of `window` that has readings, after the reading that holds at its start.
    pub(super) fn points(&self, window: &Range<i64>, grid: Grid, level: u32) -> Vec<Point> {
        let mut place = self.times.partition_point(|&time| time < window.start);
        let before = place.checked_sub(1).map(|before| self.point(before..place));
        let mut points = Vec::from_iter(before);
        while let Some(&first) = self.times.get(place).filter(|&&time| time < window.end) {
            let cell = grid.floor(first, level);
            let inside = self.times[place..].partition_point(|&t| grid.floor(t, level) == cell);
            points.push(self.point(place..place + inside));
            place += inside;
        }
        points
    }
}
