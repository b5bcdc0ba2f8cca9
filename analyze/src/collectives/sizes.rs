//! The sizes of collectives, and the bandwidth that they reach.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::iter::successors;

use foldhash::HashMap;
use serde_json::Value;

use crate::distribution::percentile;
use crate::operators::{Element, inputs};
use crate::tables::table;
use crate::{Analysis, Role, Signature};

table! {
    /// One row per kind and size of collective, largest total first. Empty unless their operators were recorded.
    pub struct CollectiveSize in "collective_sizes" {
        /// `all_reduce`, `all_gather`, `reduce_scatter`, `all_to_all`, or else its name in the trace.
        collective: String,
        /// The larger of its input and its output.
        bytes: i64,
        /// The size of its group.
        ranks: Option<i64>,
        /// Its calls, on all GPUs.
        calls: i64,
        /// The sum of their ops' durations.
        total_ns: i64,
        /// Their median `collectives.transfer_ns` or, for those that were not matched, their own time.
        transfer_ns: f64,
        /// Whether that may include waiting for a rank that is not in the trace, so that the bandwidths are lower bounds.
        includes_waiting: bool,
        /// `bytes / transfer_ns`.
        algorithm_gb_per_s: Option<f64>,
        /// The traffic of one rank, which can be held against its links: that times 2(n−1)/n for an
        /// all-reduce, and (n−1)/n for the other three.
        bus_gb_per_s: Option<f64>,
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Message {
    collective: String,
    bytes: i64,
    ranks: Option<i64>,
}

/// The communication ops of one call.
#[derive(Default)]
struct CallTime {
    ns: i64,
    transfer_ns: i64,
    /// The fewest ranks on which any was matched.
    ranks: Option<i64>,
}

impl Analysis {
    pub fn collective_sizes(&self) -> &[CollectiveSize] {
        self.cached_rows(|| {
            let mut by_message = BTreeMap::<_, Vec<_>>::new();
            self.collective_calls()
                .into_iter()
                .for_each(|(message, time)| by_message.entry(message).or_default().push(time));
            let mut rows =
                Vec::from_iter(by_message.into_iter().map(|(message, calls)| row(message, &calls)));
            rows.sort_by_key(|row| Reverse(row.total_ns));
            rows
        })
    }

    fn collective_calls(&self) -> Vec<(Message, CallTime)> {
        let (ops, attribution) = (&self.trace.ops, self.attribution());
        if attribution.signatures.is_empty() {
            return Vec::new();
        }
        let rounds = self.collectives().chunk_by(|a, b| a.id == b.id);
        let matched = rounds
            .flat_map(|all| all.iter().map(|it| (it.op_id, (it.transfer_ns, all.len() as i64))));
        let (matched, names): (HashMap<_, _>, _) = (matched.collect(), self.names());
        let (mut messages, mut calls) =
            (HashMap::default(), HashMap::<_, (_, CallTime)>::default());
        for (op, innermost) in attribution.call_of_op.iter().enumerate() {
            if names[ops.name_key(op)].role != Role::Communication {
                continue;
            }
            let found = successors(innermost.row(), |&call| attribution.calls[call].parent.row())
                .find_map(|call| {
                    let signature = attribution.calls[call].signature as usize;
                    let message = messages
                        .entry(signature)
                        .or_insert_with(|| message(&attribution.signatures[signature]));
                    Some((call, message.clone()?))
                });
            let Some((call, message)) =
                found.filter(|(call, _)| !attribution.calls[*call].is_partial)
            else {
                continue;
            };
            let time = &mut calls.entry(call).or_insert((message, CallTime::default())).1;
            let (transfer_ns, ranks) =
                matched.get(&ops.id.get(op)).copied().unwrap_or((ops.duration(op), 1));
            time.ns += ops.duration(op);
            time.transfer_ns += transfer_ns;
            time.ranks = Some(time.ranks.map_or(ranks, |fewest| fewest.min(ranks)));
        }
        calls.into_values().collect()
    }
}

fn row(Message { collective, bytes, ranks }: Message, calls: &[CallTime]) -> CollectiveSize {
    let mut transfers = Vec::from_iter(calls.iter().map(|call| call.transfer_ns));
    let transfer_ns = percentile(&mut transfers, 50).unwrap_or(0.0);
    let algorithm = (transfer_ns > 0.0).then(|| bytes as f64 / transfer_ns);
    let factor =
        ranks.map(|ranks| (ranks - 1) as f64 / ranks as f64).and_then(
            |others| match &*collective {
                "all_reduce" => Some(2.0 * others),
                "all_gather" | "reduce_scatter" | "all_to_all" => Some(others),
                "broadcast" | "reduce" | "send" | "recv" => Some(1.0),
                _ => None,
            },
        );
    CollectiveSize {
        bytes,
        ranks,
        calls: calls.len() as i64,
        total_ns: calls.iter().map(|call| call.ns).sum(),
        transfer_ns,
        includes_waiting: calls.iter().any(|call| call.ranks < Some(ranks.unwrap_or(2))),
        algorithm_gb_per_s: algorithm,
        bus_gb_per_s: algorithm.zip(factor).map(|(algorithm, factor)| algorithm * factor),
        collective,
    }
}

fn message(signature: &Signature) -> Option<Message> {
    let args: Value = serde_json::from_str(signature.args.as_ref()?).ok()?;
    let Some(name) = args["Collective name"].as_str() else {
        // An engine's own all-reduce records only its tensors.
        let inputs =
            inputs::parse(&args, None).filter(|_| signature.name.contains("all_reduce"))?;
        let bytes = inputs.iter().find(|it| it.bytes() != Some(0.0))?.bytes()?;
        return Some(Message {
            collective: "all_reduce".to_owned(),
            bytes: bytes as i64,
            ranks: None,
        });
    };
    let plain = name.replace('_', "");
    let known = ["all_reduce", "all_gather", "reduce_scatter", "all_to_all"];
    let known = known.into_iter().find(|known| plain.contains(&known.replace('_', "")));
    let elements = args["In msg nelems"].as_i64().max(args["Out msg nelems"].as_i64())?;
    let element = Element::named(args["dtype"].as_str()?)?;
    Some(Message {
        collective: known.unwrap_or(name).to_owned(),
        bytes: elements.checked_mul(element.width as i64).filter(|&bytes| bytes > 0)?,
        ranks: args["Group size"].as_i64().filter(|&ranks| ranks > 0),
    })
}
