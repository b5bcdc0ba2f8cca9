//! Builds `librtl.so`, for the binary to embed with `include_bytes!(env!("RTL_LIBRARY"))`.
//! For a target that has no ROCm, that file is empty.

#[path = "capture/compile.rs"]
mod compile;

use std::path::PathBuf;
use std::{env, fs, io, process};

fn main() {
    println!("cargo::rerun-if-changed=capture/src");
    println!("cargo::rerun-if-changed=capture/spool/src");
    match library() {
        Ok(path) => println!("cargo::rustc-env=RTL_LIBRARY={}", path.display()),
        Err(error) => {
            eprintln!("cannot build librtl.so: {error}");
            process::exit(1);
        }
    }
}

fn library() -> io::Result<PathBuf> {
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or(io::Error::other("OUT_DIR is not set"))?);
    if env::var("TARGET").is_ok_and(|target| target == compile::TARGET) {
        return compile::library("capture".as_ref(), &out, env::var_os("RUSTC_LINKER").as_deref());
    }
    let empty = out.join("librtl.so");
    fs::write(&empty, [])?;
    Ok(empty)
}
