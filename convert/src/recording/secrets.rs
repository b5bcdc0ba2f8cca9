//! Traces are shared, and command lines hold keys.

const MASK: &str = "***";

/// A command line without the values of arguments such as `--api-key`, of JSON members of such
/// names, or of a URL's user and password.
pub fn without_secrets(command: &str) -> String {
    let mut follows_secret_name = false;
    let words = command.split(' ').map(|word| {
        if std::mem::take(&mut follows_secret_name) && !word.starts_with("--") {
            return MASK.into();
        }
        match secret_value(word) {
            Some(start) if start < word.len() => format!("{}{MASK}", without_login(&word[..start])),
            value => {
                let is_flag = word.starts_with('-') && !word.contains('=') && is_secret(word);
                follows_secret_name = is_flag || (value.is_some() && word.ends_with(':'));
                without_login(word)
            }
        }
    });
    words.collect::<Vec<_>>().join(" ")
}

fn is_secret(name: &str) -> bool {
    let name = name.trim_end_matches(['"', '\'', '\\']);
    let last = name.rsplit(|c: char| !c.is_ascii_alphanumeric()).next().unwrap_or_default();
    ["key", "apikey", "token", "secret", "password", "passwd"]
        .iter()
        .any(|word| last.eq_ignore_ascii_case(word))
}

/// Where the value starts, in a word that holds `NAME=` or `"NAME":` for a secret.
fn secret_value(word: &str) -> Option<usize> {
    let mut separators = word.match_indices(['=', ':']);
    separators.find(|&(at, _)| is_secret(&word[..at])).map(|(at, _)| at + 1)
}

fn without_login(word: &str) -> String {
    let masked = word.split_once("://").and_then(|(scheme, rest)| {
        let login_end = rest.split('/').next()?.rfind('@')?;
        Some(format!("{scheme}://{MASK}{}", &rest[login_end..]))
    });
    masked.unwrap_or_else(|| word.to_owned())
}

#[cfg(test)]
mod tests {
    use super::without_secrets;

    #[test]
    fn secrets_are_masked_wherever_they_stand() {
        let cases = [
            ("serve --api-key S --port 80", "serve --api-key *** --port 80"),
            ("HF_TOKEN=S run --max-tokens=8", "HF_TOKEN=*** run --max-tokens=8"),
            (r#"run {"n":1,"api_key":"S"} x"#, r#"run {"n":1,"api_key":*** x"#),
            (r#"run {"token": "S"} x"#, r#"run {"token": *** x"#),
            ("get https://me:S@host/a@b?key=S", "get https://***@host/a@b?key=***"),
        ];
        for (command, masked) in cases {
            assert_eq!(without_secrets(command), masked);
        }
    }
}
