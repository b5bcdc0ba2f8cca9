//! Markers, on a machine that needs no ROCm. The programs check roctx's return values.

use rtl_spool::{Attachment, Loss, MarkerKind};

use crate::support::{Run, built};

#[test]
fn ranges_nest_and_cross_threads() {
    let run = Run::new();
    run.finish("markers", "nesting");
    let recording = run.recording();
    assert_eq!(recording.outline(), ["/outer", "outer/started", "outer/inner", "inner/mark", "/"]);
    assert_eq!(recording.header.attachment, Attachment::NoRuntime);

    let [outer, started, inner, mark, open] =
        ["outer", "started", "inner", "mark", ""].map(|name| recording.marker(name));
    assert_eq!((started.kind, mark.kind), (MarkerKind::Started, MarkerKind::Mark));
    assert!(
        [outer.start, inner.start, mark.start, inner.end.unwrap().0, outer.end.unwrap().0]
            .is_sorted()
    );
    assert_eq!(started.tid, recording.header.pid);
    assert_ne!(started.end.unwrap().1, started.tid);
    assert_eq!((mark.end, open.end), (None, None));
}

#[test]
fn a_pause_hides_only_what_lies_wholly_inside_it() {
    let run = Run::new();
    run.finish("markers", "pauses");
    let recording = run.recording();
    assert_eq!(
        recording.outline(),
        ["/before", "/spanning", "spanning/also spanning", "also spanning/after"]
    );
    assert_eq!((recording.closed_ranges(), &recording.pauses[..]), (3, &[true, false][..]));
}

#[test]
fn a_cancelled_thread_ends_only_at_its_own_cancellation_point() {
    let run = Run::new();
    run.finish("markers", "cancelled");
    assert_eq!(run.recording().closed_ranges(), 20_000);
}

#[test]
fn a_huge_name_is_cut_and_counted() {
    let run = Run::new();
    run.finish("markers", "long_name");
    let recording = run.recording();
    assert!(recording.outline() == [format!("/{}", "x".repeat(65_535))]);
    assert_eq!(recording.header.lost(Loss::CutNames), 1);
}

#[test]
fn markers_arrive_through_a_library_opened_by_path() {
    let run = Run::new().with("ROCTX", built("libroctx64.so.4"));
    run.finish("lookups", "installed_roctx");
    assert_eq!(run.recording().outline(), ["/found"]);
}

#[test]
fn markers_arrive_when_that_library_does_not_exist() {
    let run = Run::new();
    run.finish("lookups", "absent_roctx");
    assert_eq!(run.recording().closed_ranges(), 2);
}
