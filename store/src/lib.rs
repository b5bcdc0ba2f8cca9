//! Many runs as Parquet, in a folder or an S3 bucket.
