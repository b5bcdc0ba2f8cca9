use std::io::{self, BufRead, BufReader, Read};

use flate2::bufread::GzDecoder;

use super::BUFFER_BYTES;

/// Unpacks every member of a gzip stream. Like `gzip`, it ignores padding after the last.
pub(super) struct Gunzip<R> {
    member: Option<GzDecoder<BufReader<R>>>,
}

impl<R: Read> Gunzip<R> {
    pub(super) fn new(packed: R) -> Self {
        Self { member: Some(GzDecoder::new(BufReader::with_capacity(BUFFER_BYTES, packed))) }
    }
}

impl<R: Read> Read for Gunzip<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(mut member) = self.member.take() {
            match member.read(buffer) {
                Ok(0) if !buffer.is_empty() => {
                    let mut rest = member.into_inner();
                    let another = rest.fill_buf()?.first() == Some(&0x1f);
                    self.member = another.then(|| GzDecoder::new(rest));
                }
                read => {
                    self.member = Some(member);
                    return read;
                }
            }
        }
        Ok(0)
    }
}
