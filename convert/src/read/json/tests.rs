//! The reader against serde_json, on seeded random documents.

use serde_json::{Value as Json, json};

use super::{Document, Error, MAX_DEPTH, MAX_RECORD_BYTES, Value};

fn random_text(random: &mut fastrand::Rng) -> String {
    const CHARACTERS: [char; 14] =
        ['a', 'Z', ' ', '"', '\\', '/', '\n', '\u{1}', '}', ']', ',', 'é', '€', '🚀'];
    let plain = random.bool();
    let character = |random: &mut fastrand::Rng| match plain && random.u8(..16) > 0 {
        true => 'x',
        false => CHARACTERS[random.usize(..CHARACTERS.len())],
    };
    (0..random.usize(..60)).map(|_| character(random)).collect()
}

fn random_json(random: &mut fastrand::Rng, depth: u32) -> Json {
    match random.u8(..if depth == 0 { 4 } else { 6 }) {
        0 => [json!(null), json!(true), json!(false)][random.usize(..3)].clone(),
        1 => json!(random.i64(-i64::MAX..) >> random.u32(..64)),
        2 => json!(f64::from(random.i32(..)) + 0.5),
        3 => json!(random_text(random)),
        4 => (0..random.usize(..5)).map(|_| random_json(random, depth - 1)).collect(),
        _ => (0..random.usize(..5))
            .map(|key| (format!("key {key}"), random_json(random, depth - 1)))
            .collect(),
    }
}

fn convert(value: Value) -> Json {
    match value.as_written() {
        [b'{', ..] => {
            let mut object = serde_json::Map::new();
            value.each_member(|key, member| {
                object.insert(String::from_utf8(key.into()).unwrap(), convert(member));
            });
            object.into()
        }
        [b'[', ..] => value.elements().into_iter().map(convert).collect(),
        [b'"', ..] => String::from_utf8(value.bytes().into()).unwrap().into(),
        b"null" => Json::Null,
        b"true" | b"false" => (value.as_written() == b"true").into(),
        _ => value.integer().map_or_else(|| json!(value.number()), |integer| json!(integer)),
    }
}

fn elements(mut text: &[u8], buffer: usize) -> (Vec<Json>, Result<(), Error>) {
    let mut found = Vec::new();
    let outcome = Document::with_buffer(&mut text, buffer)
        .array(|document| document.value(|value| found.push(convert(value))));
    (found, outcome)
}

/// As Python writes it, with every character beyond ASCII escaped.
fn escaped(text: &str) -> String {
    let unit = |unit: u16| {
        if unit < 128 { char::from(unit as u8).to_string() } else { format!("\\u{unit:04x}") }
    };
    text.encode_utf16().map(unit).collect()
}

#[test]
fn reads_what_serde_json_wrote_whatever_the_buffer() {
    for seed in 0..400 {
        let mut random = fastrand::Rng::with_seed(seed);
        let written: Vec<_> = (0..random.usize(..6)).map(|_| random_json(&mut random, 5)).collect();
        let (compact, pretty) = (json!(written).to_string(), format!("{:#}", json!(written)));
        for text in [&compact, &pretty, &escaped(&pretty), &pretty.replace('\n', "\r\n\t")] {
            let (found, outcome) = elements(text.as_bytes(), random.usize(4..200));
            assert!(outcome.is_ok(), "seed {seed}: {outcome:?}");
            assert_eq!(found, written, "seed {seed}");
            assert!(Document::with_buffer(&mut text.as_bytes(), 16).skip().is_ok(), "seed {seed}");
        }
        let mut squeezed = Vec::new();
        Value::new(pretty.as_bytes()).write_compact(&mut squeezed);
        assert_eq!(squeezed, compact.as_bytes(), "seed {seed}");
    }
}

#[test]
fn a_cut_anywhere_gives_whole_values_only() {
    for seed in 0..30 {
        let mut random = fastrand::Rng::with_seed(seed);
        let written: Vec<_> = (0..5).map(|_| random_json(&mut random, 2)).collect();
        let text = format!("{:#}", json!(written));
        for length in 0..text.len() {
            let (found, outcome) = elements(&text.as_bytes()[..length], 32);
            assert!(matches!(outcome, Err(Error::Cut)), "seed {seed}, {length} bytes: {outcome:?}");
            assert!(written.starts_with(&found), "seed {seed}, {length} bytes");
        }
    }
}

#[test]
fn accepts_whatever_serde_json_accepts_of_damaged_text() {
    let mut accepted = 0;
    for seed in 0..3000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut text = json!([random_json(&mut random, 3)]).to_string().into_bytes();
        let place = random.usize(1..text.len());
        text[place] = *random.choice(b"{}[]\",:\\ 0e-.\0\xff").unwrap();
        let outcome =
            Document::with_buffer(&mut text.as_slice(), 16).value(|value| value.as_written().len());
        if serde_json::from_slice::<Json>(&text).is_ok() {
            assert_eq!(outcome.ok(), Some(text.trim_ascii_end().len()), "seed {seed}");
            accepted += 1;
        }
    }
    assert!(accepted > 300, "{accepted}");
}

#[test]
fn microseconds_keep_every_nanosecond() {
    let ns = |text: &str| Value::new(text.as_bytes()).micros_as_ns();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let time = random.i64(0..) >> random.u32(..63);
        let decimal = format!("{}.{:03}", time / 1000, time % 1000);
        assert_eq!(ns(&decimal), Some(time));
        assert_eq!(ns(&format!("\"-{decimal}\"")), Some(-time));
        assert_eq!(ns(decimal.trim_end_matches('0').trim_end_matches('.')), Some(time));
        assert_eq!(ns(&format!("{time}e-3")), Some(time));
        assert_eq!(ns(&format!("{decimal}4999")), Some(time));
    }
    assert_eq!(ns("6.8799999999"), Some(6880));
    assert_eq!(ns("1.7E+15"), Some(1_700_000_000_000_000_000));
    assert_eq!(ns("5e-5"), Some(0));
    for bad in [
        "",
        "-",
        ".",
        ".5",
        "1.2.3",
        "nan",
        "inf",
        "null",
        "1e",
        "1e99999",
        "9223372036854776",
        "0x10",
    ] {
        assert_eq!(ns(bad), None, "{bad}");
    }
    assert_eq!(
        ["7", "7.0", "7.5", "\"7\""].map(|text| Value::new(text.as_bytes()).integer()),
        [Some(7), Some(7), None, Some(7)]
    );
}

#[test]
fn odd_escapes_lose_nothing() {
    assert_eq!(Value::new(br#""C:\path\u12 \ud800x""#).text().unwrap(), "C:\\path\\u12 \u{fffd}x");
}

#[test]
fn limits_are_kept() {
    let nested = |depth: u32| ["[".repeat(depth as usize), "]".repeat(depth as usize)].concat();
    for (depth, fits) in [(MAX_DEPTH, true), (MAX_DEPTH + 1, false), (1 << 20, false)] {
        let text = nested(depth);
        for outcome in [
            Document::new(&mut text.as_bytes()).skip(),
            Document::new(&mut text.as_bytes()).value(|_| ()),
        ] {
            assert!(if fits { outcome.is_ok() } else { matches!(outcome, Err(Error::TooDeep(_))) });
        }
    }
    let mut long = vec![b'x'; MAX_RECORD_BYTES + 2];
    long[0] = b'"';
    assert!(matches!(Document::new(&mut long.as_slice()).skip(), Err(Error::TooLong(0))));
}
