//! Process and thread ids, which may be any text, as numbers.

use foldhash::{HashMap, HashSet};
use rtl_model::UNKNOWN;

use super::event::Event;
use crate::read::json::Value;

/// Above any id that Linux gives.
const PID_STRIDE: i64 = 100_000_000;

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Thread {
    /// Tells the ranks of a merged file apart, where it labels them. Ids are unique within it.
    pub(super) scope: u32,
    pub(super) pid: i64,
    pub(super) tid: i64,
}

#[derive(Default)]
pub(super) struct Threads {
    scopes: HashMap<Vec<u8>, u32>,
    pids: HashMap<(u32, i64), i64>,
    taken: HashSet<i64>,
    labels: HashMap<Vec<u8>, i64>,
    /// The last answer, and the pid, tid and rank that it was for.
    last: Option<([Vec<u8>; 3], Thread)>,
}

impl Threads {
    #[inline]
    pub(super) fn of(&mut self, event: &Event) -> Thread {
        let written = [event.pid, event.tid, event.rank].map(Value::as_written);
        match &self.last {
            Some((last, thread)) if last.iter().zip(written).all(|(a, b)| a == b) => *thread,
            _ => self.find(event, written),
        }
    }

    fn find(&mut self, event: &Event, written: [&[u8]; 3]) -> Thread {
        // SGLang's merger writes `[TP01] 251`, and TraceLens's gives each event a `rank`.
        let prefix = event.pid.bare().split_inclusive(|&byte| byte == b']').next();
        let label = prefix.filter(|prefix| prefix.ends_with(b"]")).unwrap_or(event.rank.bare());
        let scope = match self.scopes.get(label) {
            Some(&scope) => scope,
            None => {
                let scope = self.scopes.len() as u32;
                self.scopes.insert(label.into(), scope);
                scope
            }
        };
        let (recorded, tid) = (self.number(event.pid), self.number(event.tid));
        let pid = *self.pids.entry((scope, recorded)).or_insert_with(|| {
            let is_free = self.taken.insert(recorded) || recorded == UNKNOWN;
            if is_free { recorded } else { recorded.saturating_add(i64::from(scope) * PID_STRIDE) }
        });
        let thread = Thread { scope, pid, tid };
        let (last, answer) = self.last.get_or_insert_default();
        last.iter_mut().zip(written).for_each(|(last, now)| now.clone_into(last));
        *answer = thread;
        thread
    }

    /// Labels with no number at their end are numbered down from -1.
    fn number(&mut self, id: Value) -> i64 {
        let next = -1 - self.labels.len() as i64;
        match last_number(id) {
            Some(number) => number,
            None if !id.exists() => UNKNOWN,
            None => *self.labels.entry(id.bare().into()).or_insert(next),
        }
    }
}

/// Of `7`, `"7"` or `"stream 7"`.
pub(super) fn last_number(id: Value) -> Option<i64> {
    id.integer().or_else(|| Value::new(id.bare().rsplit(|&byte| byte == b' ').next()?).integer())
}
