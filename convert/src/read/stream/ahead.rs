//! Reads and unpacks on one thread while another parses.

use std::io::{self, Cursor, Read};
use std::sync::mpsc::{Receiver, sync_channel};
use std::thread;

use super::BUFFER_BYTES;

const BLOCKS_AHEAD: usize = 8;

/// Gives `parse` what `source` holds. A short one is not worth a thread.
pub(in crate::read) fn read_ahead<T>(
    source: &mut (impl Read + Send),
    stored_bytes: u64,
    parse: impl FnOnce(&mut dyn Read) -> T,
) -> T {
    if stored_bytes < BUFFER_BYTES as u64 {
        return parse(source);
    }
    let (sender, blocks) = sync_channel(BLOCKS_AHEAD);
    thread::scope(|scope| {
        scope.spawn(move || {
            loop {
                let mut block = Vec::with_capacity(BUFFER_BYTES);
                let read = source.take(BUFFER_BYTES as u64).read_to_end(&mut block);
                let is_wanted = sender.send(Ok(block)).is_ok();
                match read {
                    Ok(BUFFER_BYTES) if is_wanted => {}
                    Ok(_) => return,
                    Err(error) => return sender.send(Err(error)).unwrap_or_default(),
                }
            }
        });
        parse(&mut Ahead { blocks, block: Cursor::default() })
    })
}

struct Ahead {
    blocks: Receiver<io::Result<Vec<u8>>>,
    block: Cursor<Vec<u8>>,
}

impl Read for Ahead {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.block.position() == self.block.get_ref().len() as u64 {
            let Ok(next) = self.blocks.recv() else { break };
            self.block = Cursor::new(next?);
        }
        self.block.read(buffer)
    }
}
