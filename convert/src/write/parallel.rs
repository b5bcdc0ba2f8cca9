//! Encodes and compresses pieces of a file on all cores, while holding only a few of them.

use std::io::{self, Write};

use flate2::write::DeflateEncoder;
use flate2::{Compression, Crc};
use rayon::prelude::*;

/// The fastest level with dynamic Huffman codes, which halve the size of text that is mostly digits.
pub(super) const LEVEL: Compression = Compression::new(2);

const PIECES_PER_THREAD: usize = 4;
const MAX_PIECES: usize = 64;

/// Hands `consume` the encoding of each piece, in order and on this thread. Meanwhile, the next few
/// are encoded.
pub(super) fn in_order<Piece: Send, Encoded: Send>(
    mut pieces: impl Iterator<Item = Piece>,
    encode: impl Fn(Piece) -> io::Result<Encoded> + Sync,
    mut consume: impl FnMut(Encoded) -> io::Result<()>,
) -> io::Result<()> {
    let at_once = (rayon::current_num_threads() * PIECES_PER_THREAD).min(MAX_PIECES);
    let mut ready = Vec::new();
    loop {
        let next: Vec<_> = pieces.by_ref().take(at_once).collect();
        if next.is_empty() && ready.is_empty() {
            return Ok(());
        }
        let mut encoded = Ok(Vec::new());
        rayon::in_place_scope(|scope| {
            scope.spawn(|_| encoded = next.into_par_iter().with_max_len(1).map(&encode).collect());
            ready.into_iter().try_for_each(&mut consume)
        })?;
        ready = encoded?;
    }
}

/// A stretch of a gzip file, compressed without regard to the others.
pub(super) struct Deflated {
    bytes: Vec<u8>,
    crc: Crc,
}

impl Deflated {
    pub(super) fn of(text: &[u8]) -> io::Result<Self> {
        let mut crc = Crc::new();
        crc.update(text);
        let mut encoder = DeflateEncoder::new(Vec::with_capacity(text.len() / 8), LEVEL);
        encoder.write_all(text)?;
        // This ends on a whole byte, but does not end the stream.
        encoder.flush()?;
        Ok(Self { bytes: std::mem::take(encoder.get_mut()), crc })
    }
}

/// Joins stretches into one gzip member, since some readers stop after the first.
pub(super) struct Gzip<W> {
    out: W,
    crc: Crc,
}

impl<W: Write> Gzip<W> {
    pub(super) fn start(mut out: W) -> io::Result<Self> {
        const HEADER_WITHOUT_NAME_OR_TIME: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];
        out.write_all(&HEADER_WITHOUT_NAME_OR_TIME)?;
        Ok(Self { out, crc: Crc::new() })
    }

    pub(super) fn append(&mut self, stretch: &Deflated) -> io::Result<()> {
        self.crc.combine(&stretch.crc);
        self.out.write_all(&stretch.bytes)
    }

    pub(super) fn finish(mut self) -> io::Result<()> {
        const EMPTY_LAST_BLOCK: [u8; 2] = [3, 0];
        self.out.write_all(&EMPTY_LAST_BLOCK)?;
        self.out.write_all(&self.crc.sum().to_le_bytes())?;
        self.out.write_all(&self.crc.amount().to_le_bytes())
    }
}
