use rtl_analyze::units;

#[test]
fn numbers_read_well_at_the_edges_of_their_units() {
    let durations = [0.0, 999.0, 999.6, 9_996.0, 99_960.0, 999_600.0, -1_500_000.0, 7.2e12]
        .map(units::duration);
    assert_eq!(
        durations,
        ["0 ns", "999 ns", "1.00 µs", "10.0 µs", "100 µs", "1.00 ms", "-1.50 ms", "7200 s"]
    );
    assert_eq!([0, 999, -1000, 1_234_567].map(units::count), ["0", "999", "-1,000", "1,234,567"]);
    assert_eq!([0.0, 0.01, 12.34].map(units::percent), ["0.0%", "<0.1%", "12.3%"]);
    assert_eq!(units::bytes(1_500_000_000), "1.50 GB");
}
