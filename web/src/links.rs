//! Addresses of the workbench's views, relative to any of its pages.

use std::fmt::Display;
use std::ops::RangeInclusive;

use url::form_urlencoded::Serializer;

fn to(page: &str, params: &[(&str, &dyn Display)]) -> String {
    let params = params.iter().map(|(name, value)| (name, value.to_string()));
    format!("{page}?{}", Serializer::new(String::new()).extend_pairs(params).finish())
}

pub(crate) fn op(id: i64) -> String {
    to("timeline", &[("op", &id)])
}

pub(crate) fn call(id: i64) -> String {
    to("timeline", &[("call", &id)])
}

pub(crate) fn step(id: i64) -> String {
    to("timeline", &[("step", &id)])
}

/// Selects a stretch of one GPU's time.
pub(crate) fn range(from: i64, until: i64, gpu: i64) -> String {
    to("timeline", &[("range", &format_args!("{from}..{until}")), ("gpu", &gpu)])
}

pub(crate) fn finding(rank: i64) -> String {
    to("timeline", &[("finding", &rank)])
}

pub(crate) fn critical_path() -> String {
    to("timeline", &[("critical", &true)])
}

/// The collective at which `gpu` kept the others waiting longest.
pub(crate) fn straggler(gpu: i64) -> String {
    to("timeline", &[("straggler", &gpu)])
}

/// Everything of that name, or the ops of that category.
pub(crate) fn named(name: &str) -> String {
    to("timeline", &[("q", &format_args!("={name}"))])
}

/// Those of [`named`] that lasted so many nanoseconds.
pub(crate) fn lasting(name: &str, ns: RangeInclusive<i64>) -> String {
    to("timeline", &[("q", &format_args!("={name} >={}ns <={}ns", ns.start(), ns.end()))])
}

pub(crate) fn kernel(short_name: &str) -> String {
    to("kernel", &[("name", &short_name)])
}

pub(crate) fn sql(query: &str) -> String {
    to("sql", &[("q", &query)])
}
