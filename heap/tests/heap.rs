//! The allocator, with a budget so small that blocks move between memory and the file.

use rtl_heap::{Allocator, Policy, set_policy, swap_room, swapped_bytes, unmap_swapped};

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

const CAPACITY: usize = 64 << 20;

/// Each block is filled with one number, so that one which overlaps another shows.
fn churn(seed: u64) -> usize {
    let (mut random, mut most_swapped) = (fastrand::Rng::with_seed(seed), 0);
    let mut blocks = vec![(0, Vec::new()); 24];
    let is_all = |bytes: &[u8], byte: u8| *bytes == *vec![byte; bytes.len()];
    for _ in 0..2000 {
        let size = random.usize(..1 << 20) >> random.u32(..12);
        let (byte, block) = &mut blocks[random.usize(..24)];
        assert!(is_all(block, *byte), "seed {seed}");
        match random.u8(..8) {
            0 => unmap_swapped(),
            1..4 => {
                (*byte, *block) = (random.u8(1..), vec![0; size]);
                assert!(block.iter().step_by(512).all(|&it| it == 0), "seed {seed}");
                block.fill(*byte);
            }
            _ => {
                block.truncate(size);
                block.extend(vec![*byte; size - block.len()]);
                block.shrink_to_fit();
            }
        }
        most_swapped = most_swapped.max(swapped_bytes());
    }
    most_swapped
}

#[test]
fn blocks_keep_their_content_and_give_all_their_room_back() {
    let disk = Some((env!("CARGO_TARGET_TMPDIR").into(), CAPACITY));
    set_policy(Policy { budget: 2 << 20, disk, exhausted: || std::process::abort() });
    let threads = [1, 2, 3].map(|seed| std::thread::spawn(move || churn(seed)));
    assert!(threads.map(|thread| thread.join().unwrap()).iter().all(|&most| most > 1 << 20));
    assert_eq!(swap_room(), CAPACITY);

    // Only free stretches that were joined again can hold this.
    let whole = std::hint::black_box(Vec::<u8>::with_capacity(CAPACITY));
    assert_eq!(swapped_bytes(), whole.capacity());
    // With the file full, memory is the last resort.
    assert_eq!(std::hint::black_box(vec![7_u8; 8 << 20])[5 << 20], 7);
}
