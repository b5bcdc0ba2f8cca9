//! What the text of a marker or a call says of an operator or a module.
//!
//! Under `emit_nvtx`, PyTorch puts a marker around each operator and each `record_function`:
//! `aten::mm, seq = 7, op_id = 9, sizes = [[8, 4], [4, 2]], input_op_ids = [(3,0), (0,-1)]`. Any of
//! the fields may be absent. RPD's own calls have `{"seq": 7, "op_id": 9, "sizes": …}` as arguments.
//! `rtl trace --torch-operators` writes `aten::mm, seq = 7, inputs = {…}`, with Kineto's keys.

use rtl_model::FrameKind;
use serde_json::{Map, Value};

use super::Signature;

/// What equal frames have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Label<'a> {
    pub(crate) kind: FrameKind,
    pub(crate) name: &'a str,
    inputs: Inputs<'a>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Inputs<'a> {
    Unknown,
    /// An array of arrays, if it is whole.
    Sizes(&'a str),
    /// An object with Kineto's keys, less its closing brace.
    Members(&'a str),
}

/// The number that autograd gives a forward operator and its backward one.
pub(crate) type Sequence = Option<u32>;

impl<'a> Label<'a> {
    pub(crate) fn of_marker(text: &'a str) -> Self {
        Self::read(FrameKind::Marker, text, None).0
    }

    pub(super) fn read(kind: FrameKind, name: &'a str, args: Option<&'a str>) -> (Self, Sequence) {
        let plain = |name| Self { kind, name, inputs: Inputs::Unknown };
        match kind {
            FrameKind::Marker => emitted(name).unwrap_or((plain(name), None)),
            FrameKind::Module => (
                plain(unnumbered(name.strip_prefix(FrameKind::MODULE_PREFIX).unwrap_or(name))),
                None,
            ),
            FrameKind::Operator => {
                let (inputs, sequence) = args.map_or((Inputs::Unknown, None), arguments);
                // SGLang numbers the functions that it wraps, in the order in which it finds them.
                let name =
                    if name.starts_with("sglang_profiler::") { unnumbered(name) } else { name };
                (Self { kind, name, inputs }, sequence)
            }
        }
    }

    /// Also says whether its inputs were there, but could not be read.
    pub(super) fn signature(&self) -> (Signature, bool) {
        let bare = Signature { name: self.name.to_owned(), ..Signature::default() };
        let args = match self.inputs {
            Inputs::Unknown => return (bare, false),
            Inputs::Sizes(sizes) => format!("{{\"Input Dims\":{}}}", sizes.replace(", ", ",")),
            Inputs::Members(members) => format!("{members}}}"),
        };
        let members = serde_json::from_str::<Map<String, Value>>(&args).ok();
        match members.filter(|members| members.get("Input Dims").is_none_or(Value::is_array)) {
            Some(members) => {
                let input_dims = members.get("Input Dims").map(Value::to_string);
                (Signature { args: Some(args), input_dims, ..bare }, false)
            }
            None => (bare, true),
        }
    }

    /// Its sizes as written, without the values of its scalars.
    pub(super) fn sizes(&self) -> Option<&'a str> {
        match self.inputs {
            Inputs::Unknown => None,
            Inputs::Sizes(sizes) => Some(sizes),
            Inputs::Members(members) => after(members, "\"Input Dims\":").map(array),
        }
    }
}

/// Nothing for a marker that PyTorch did not write.
fn emitted(text: &str) -> Option<(Label<'_>, Sequence)> {
    const FIELDS: [&str; 4] =
        [", seq = ", ", op_id = ", ", sizes = ", ", inputs = {\"Input Dims\""];
    let is_field = |&at: &usize| FIELDS.iter().any(|field| text[at..].starts_with(field));
    let first = text.match_indices(',').map(|(at, _)| at).find(is_field);
    let (name, fields) = text.split_at(first.or(text.starts_with("aten::").then_some(text.len()))?);
    let [sequence, id, sizes, inputs] = FIELDS.map(|field| after(fields, field));
    let (sequence, sizes) = (sequence.and_then(number), sizes.map(array));
    if inputs.is_some() {
        let (inputs, _) = arguments(after(fields, ", inputs = ")?);
        return Some((Label { kind: FrameKind::Operator, name, inputs }, sequence));
    }

    // Nothing but its name and inputs tells an operator from a `record_function`, such as `FSDP::all_gather`.
    let has_namespace = name.split_once("::").is_some_and(|(namespace, _)| {
        !namespace.starts_with(char::is_uppercase) && !namespace.contains(' ')
    });
    let has_tensors = sizes.is_some_and(|sizes| sizes.contains(|c: char| c.is_ascii_digit()));
    let is_operator = has_namespace
        || sequence.is_some() && (id.is_some() || name.contains("Backward"))
        || has_tensors && !name.starts_with("nccl:")
        || name.starts_with("triton_")
        || ["record_param_comms", "detach", "detach_"].contains(&name);
    if is_operator {
        let inputs = sizes.map_or(Inputs::Unknown, Inputs::Sizes);
        return Some((Label { kind: FrameKind::Operator, name, inputs }, sequence));
    }
    id.map(|_| (Label { kind: FrameKind::Marker, name, inputs: Inputs::Unknown }, None))
}

/// `Linear`, of `Linear_12`.
fn unnumbered(name: &str) -> &str {
    let instance = name.rsplit_once('_').filter(|(_, nth)| nth.parse::<u32>().is_ok());
    instance.map_or(name, |(class, _)| class)
}

fn arguments(args: &str) -> (Inputs<'_>, Sequence) {
    // The reader of Kineto's events puts it last.
    let members = args.strip_suffix('}').unwrap_or(args);
    let before_number = members.trim_end_matches(|c: char| c.is_ascii_digit());
    let (members, sequence) = match before_number.strip_suffix("\"Sequence number\":") {
        Some(rest) => (rest.trim_end_matches(','), number(&members[before_number.len()..])),
        None => (members, None),
    };
    if ["{\"Input Dims\"", "{\"Collective name\""].iter().any(|key| members.starts_with(key)) {
        return (Inputs::Members(members), sequence);
    }
    let sizes = after(members, "\"sizes\":").map(array).filter(|it| !it.starts_with("null"));
    let sequence = sequence.or_else(|| number(after(members, "\"seq\":")?));
    (sizes.map_or(Inputs::Unknown, Inputs::Sizes), sequence)
}

fn after<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    text.split_once(key).map(|(_, rest)| rest.trim_start())
}

/// The number that `text` starts with.
fn number(text: &str) -> Option<u32> {
    text.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

/// The array that `text` starts with, or all of it if that never closes.
fn array(text: &str) -> &str {
    let mut depth = 0_isize;
    let end = text.bytes().position(|byte| {
        depth += isize::from(byte == b'[') - isize::from(byte == b']');
        byte == b']' && depth <= 0
    });
    end.map_or(text, |end| &text[..=end])
}
