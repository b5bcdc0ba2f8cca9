//! `HOST.xplane.pb`, the recording of XLA's profiler, which JAX and TensorFlow use.
//!
//! Its lines become the tracks of a [`Timeline`](super::timeline::Timeline), which knows what they
//! mean. A plane's names follow its events, so one that is cut is lost whole.

mod planes;
mod programs;
mod proto;

use std::io::Read;

use prost::bytes::{Buf, Bytes};
use rtl_model::{Device, FileFormat, Severity};

use super::builder::Builder;
use super::{Cause, Format, Input, wall_clock};
use planes::Planes;

pub(super) const FORMAT: Format = Format {
    name: "JAX's xplane.pb",
    recognises: |input| first_plane(&input.head).is_some_and(is_plane_name),
    read: |inputs| wall_clock::read_all(inputs, read),
};

/// The format has no signature, but begins with a plane, and that with its id and its name.
fn first_plane(head: &[u8]) -> Option<&[u8]> {
    fn after_number(key: u8, bytes: &[u8]) -> Option<&[u8]> {
        let mut rest = bytes.strip_prefix(&[key])?;
        prost::encoding::decode_varint(&mut rest).ok().map(|_| rest)
    }
    let plane = after_number(proto::PLANES, head)?;
    after_number(2 << 3 | 2, after_number(1 << 3, plane).unwrap_or(plane))
}

fn is_plane_name(name: &[u8]) -> bool {
    ["/host:", "/device:", "Task Environment"].iter().any(|it| name.starts_with(it.as_bytes()))
}

fn read(input: &Input) -> Result<wall_clock::Dated, Cause> {
    let (mut stream, mut content) = (input.stream()?, Vec::new());
    stream.read_to_end(&mut content)?;
    let (mut rest, mut rows) = (Bytes::from(content), Builder::default());
    let (mut planes, mut host, mut losses) = (Planes::default(), None, 0);
    let mut encoded = Vec::new();
    while let Ok(key) = rest.try_get_u8() {
        if key & 7 != 2 || !(proto::PLANES..0x80).contains(&key) {
            // There is no telling where the next field starts.
            planes.damaged += 1;
            break;
        }
        let length = prost::decode_length_delimiter(&mut rest).ok();
        let Some(length) = length.filter(|&length| length <= rest.len()) else {
            rows.cut = true;
            break;
        };
        let field = rest.split_to(length);
        let text = || String::from_utf8_lossy(&field).into_owned();
        match key {
            proto::PLANES => encoded.push(field),
            proto::ERRORS | proto::WARNINGS => losses += u64::from(text().contains("dropped")),
            proto::HOSTNAMES => host = host.or(Some(text())),
            _ => {}
        }
    }
    planes.add_all(encoded, &mut rows);
    // A session ends its file with the host's name.
    rows.cut |= stream.is_cut() || planes.has_programs && host.is_none() && planes.damaged == 0;

    let mut source = input.source(FileFormat::Xplane);
    planes.timeline.finish(&mut rows, &mut source)?;
    if rows.ops.is_empty() && planes.damaged > 0 {
        return Err(Cause::Invalid(
            "it begins like an xplane.pb, but its planes are damaged".into(),
        ));
    }
    if rows.ops.is_empty() && planes.has_tpu {
        return Err(Cause::Unanalysable(
            "it is a profile of TPUs, not of GPUs; open it with XProf",
        ));
    }
    for device in &mut rows.part.devices {
        let described = planes.gpus.remove(&device.source_id).unwrap_or_default();
        *device = Device { source_id: device.source_id, host: host.clone(), ..described };
    }
    rows.part.health.record(
        "damaged_packet",
        Severity::Error,
        planes.damaged,
        "Planes or events of an xplane.pb cannot be decoded. They are missing, so totals are too low.",
    );
    rows.part.health.record(
        "profiler_lost_events",
        Severity::Error,
        losses,
        "XLA's profiler says that it dropped events, so totals are too low. Record for less long, \
         or raise `gpu_max_callback_api_events` and `gpu_max_activity_api_events`.",
    );
    let zero = if wall_clock::counts_from_1970(&rows) { Some(0) } else { planes.start };
    Ok((rows.finish(source)?, zero))
}
