mod intervals;
mod manual;
mod names;
mod phases;
mod support;
mod units;
