//! Traces are shared, and command lines hold keys.

/// A command line without the values of arguments such as `--api-key`.
pub fn without_secrets(command: &str) -> String {
    let is_secret = |name: &str| {
        let last = name.rsplit(['-', '_', '.']).next().unwrap_or_default().to_ascii_lowercase();
        ["key", "apikey", "token", "secret", "password", "passwd"].contains(&last.as_str())
    };
    let mut follows_secret_flag = false;
    let words = command.split(' ').map(|word| {
        if follows_secret_flag && !word.starts_with("--") {
            follows_secret_flag = false;
            return "***".into();
        }
        let (name, value) = word.split_once('=').map_or((word, None), |(a, b)| (a, Some(b)));
        follows_secret_flag = value.is_none() && name.starts_with('-') && is_secret(name);
        if value.is_some() && is_secret(name) { format!("{name}=***") } else { word.to_owned() }
    });
    words.collect::<Vec<_>>().join(" ")
}
