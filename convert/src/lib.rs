//! All knowledge of file formats: readers that fill the model, and writers that empty it.

mod demo;

pub use demo::{DemoError, write_demo};
