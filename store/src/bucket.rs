//! The S3 client, as the environment describes it.

use std::sync::Arc;
use std::time::Duration;

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Key};
use object_store::{ClientOptions, ObjectStore, RetryConfig};

use crate::Error;
use crate::error::plainly;

/// A client for the bucket `name`, set up by the usual `AWS_*` variables.
///
/// Left alone, a client with no keys asks the cloud's metadata address, which on other machines
/// hangs. This one does so only under `RTL_S3_CREDENTIALS=instance`.
pub fn bucket(name: &str) -> Result<Arc<dyn ObjectStore>, Error> {
    let options = ClientOptions::new().with_timeout(Duration::from_secs(120));
    let retry = RetryConfig {
        max_retries: 5,
        retry_timeout: Duration::from_secs(20),
        ..RetryConfig::default()
    };
    let mut builder = AmazonS3Builder::new().with_client_options(options).with_retry(retry);
    for (variable, value) in std::env::vars_os() {
        // CI systems set the variable of a missing secret to nothing.
        if let (Some(variable), Some(value)) = (variable.to_str(), value.to_str())
            && variable.starts_with("AWS_")
            && !value.is_empty()
            && let Ok(key) = variable.to_ascii_lowercase().parse()
        {
            builder = builder.with_config(key, value);
        }
    }
    let has = |key| builder.get_config_value(&key).is_some();
    let has_keys = has(Key::AccessKeyId)
        || has(Key::SecretAccessKey)
        || has(Key::WebIdentityTokenFile) && has(Key::RoleArn);
    builder = match std::env::var("RTL_S3_CREDENTIALS").unwrap_or_default().as_str() {
        "" if has_keys => builder,
        "" => return Err(Error::NoCredentials),
        "instance" => builder,
        "none" => {
            builder.with_skip_signature(true).with_access_key_id("").with_secret_access_key("")
        }
        other => {
            let cause = format!("RTL_S3_CREDENTIALS is {other}, but must be instance or none");
            return Err(Error::Settings(cause));
        }
    };
    if let Some(endpoint) = endpoint(&builder) {
        let url = url::Url::parse(&endpoint).ok();
        builder = match url.as_ref().map(url::Url::scheme) {
            Some("http") => builder.with_allow_http(true),
            Some("https") => builder,
            _ => {
                let cause = format!("the endpoint {endpoint} is no http:// or https:// URL");
                return Err(Error::Settings(cause));
            }
        };
    }
    let client = builder.with_bucket_name(name).build();
    Ok(Arc::new(client.map_err(|error| Error::Settings(plainly(&error)))?))
}

fn endpoint(builder: &AmazonS3Builder) -> Option<String> {
    builder.get_config_value(&Key::S3Endpoint).or_else(|| builder.get_config_value(&Key::Endpoint))
}
